package train

// span is the indices [from, to).
type span struct{ from, to int }

func (s span) len() int { return s.to - s.from }

// share returns one of the parts of count indices, which are as equal as can be, the longer ones first.
func share(count, parts, part int) span {
	start := func(part int) int { return part*(count/parts) + min(part, count%parts) }
	return span{start(part), start(part + 1)}
}
