package sweep

import (
	"errors"
	"fmt"
	"strings"

	"github.com/matmul/matmul/internal/units"
)

// Sizes is the value of -m, -n or -k.
type Sizes struct {
	Values []int
	// Listed says that it was written as a list or a range, however short.
	Listed bool
}

func (s Sizes) String() string {
	text := strings.ReplaceAll(strings.Trim(fmt.Sprint(s.Values), "[]"), " ", ",")
	if s.Listed && len(s.Values) == 1 {
		return text + ":" + text
	}
	return text
}

// ParseSizes reads numbers and ranges with commas between them. A range is FIRST:LAST or FIRST:LAST:STEP, and has LAST if a step lands on it.
func ParseSizes(text string) (Sizes, error) {
	s := Sizes{Listed: strings.ContainsAny(text, ",:")}
	if !s.Listed {
		size, err := units.ParseCount(text)
		return Sizes{Values: []int{size}}, err
	}
	for item := range strings.SplitSeq(text, ",") {
		first, last, step, err := parseRange(item)
		if err != nil {
			return s, fmt.Errorf("at %.40q: %w", item, err)
		}
		steps := (last - first) / step
		if steps >= MaxShapes-len(s.Values) {
			return s, errTooMany
		}
		for at := range steps + 1 {
			s.Values = append(s.Values, first+at*step)
		}
	}
	return s, nil
}

// parseRange also takes a single number.
func parseRange(item string) (first, last, step int, _ error) {
	var numbers []int
	for word := range strings.SplitSeq(item, ":") {
		word = strings.TrimSpace(word)
		number, err := units.ParseCount(word)
		switch {
		case err != nil:
			return 0, 0, 0, fmt.Errorf("%w, in a list such as 128,256 or a range such as 1024:8192:512", err)
		case word[0] == '0': // as in 1,024
			return 0, 0, 0, errors.New("a comma separates sizes, so write each without thousands separators or leading zeros")
		}
		numbers = append(numbers, number)
	}
	first, last, step = numbers[0], numbers[min(len(numbers)-1, 1)], 1
	if len(numbers) == 3 {
		step = numbers[2]
	}
	if len(numbers) > 3 || last < first || step > last { // the last two are how FIRST:STEP:LAST looks
		return 0, 0, 0, errors.New("a range is FIRST:LAST:STEP and ascends, such as 1024:8192:512")
	}
	return first, last, step, nil
}
