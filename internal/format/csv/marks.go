package csv

import (
	"bytes"

	"github.com/matmul/matmul/internal/format/text"
)

// decimalMark is a point or a comma, and the first number that has it.
type decimalMark struct {
	mark   byte // 0 if no number has one
	place  text.Place
	number []byte
	// certain says that in some number the mark can't be a thousands separator.
	certain bool
}

// add fails if the marks differ, since one of them is then a thousands separator or a mistake.
func (m *decimalMark) add(later decimalMark) error {
	if m.mark == 0 {
		m.mark, m.place, m.number = later.mark, later.place, bytes.Clone(later.number)
	} else if later.mark != 0 && later.mark != m.mark {
		return later.place.Errorf("%.40q and %.40q (%v) differ in their decimal marks; use one mark, and no thousands separators",
			later.number, m.number, m.place)
	}
	m.certain = m.certain || later.certain
	return nil
}

// couldBeGrouped reports whether a number with one mark looks like 1,234.
func couldBeGrouped(number []byte) bool {
	number = bytes.TrimLeft(number, "+-−")
	at := bytes.IndexAny(number, ".,")
	return 1 <= at && at <= 3 && number[0] != '0' && len(number) == at+4 && !bytes.ContainsAny(number, "eEdD")
}

// check fails if the mark is not the usual one for delimiter d, and could be a thousands separator in every number.
func (m *decimalMark) check(d delimiter) error {
	if unusual := m.mark == '.' && d == ';' || m.mark == ',' && d != ';'; !unusual || m.certain {
		return nil
	}
	return m.place.Errorf("%q may have a decimal mark or a thousands separator, and no other number tells which; "+
		"remove the separators, or add a 0 to one fraction", m.number)
}
