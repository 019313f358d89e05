package dataset

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/matmul/matmul/internal/hostmem"
	"github.com/matmul/matmul/internal/refusal"
)

// Read reads a plain LIBSVM file, or a CSV file whose last column is the label.
func Read(_ context.Context, path string, o Options) (*Set, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, refusal.Mark(err)
	}
	s := new(Set)
	var rows []map[int]float32
	var labels []string
	for number, line := range strings.Split(string(text), "\n") {
		words := strings.Fields(strings.ReplaceAll(line, ",", " "))
		if len(words) == 0 {
			continue
		}
		label, cells, row := words[0], words[1:], map[int]float32{}
		if strings.Contains(line, ",") {
			label, cells = words[len(words)-1], words[:len(words)-1]
		}
		for j, cell := range cells {
			if index, value, sparse := strings.Cut(cell, ":"); sparse {
				j, _ = strconv.Atoi(index)
				j, cell = j-1, value
			}
			v, err := strconv.ParseFloat(cell, 32)
			if err != nil || j < 0 {
				return nil, refusal.Newf("%s: line %d: can't read %q", path, number+1, cell)
			}
			row[j], s.Features = float32(v), max(s.Features, j+1)
		}
		rows, labels = append(rows, row), append(labels, strings.TrimPrefix(label, "+"))
	}
	classes := slices.Compact(slices.Sorted(slices.Values(labels)))
	if o.Like != nil {
		classes, s.Features = o.Like.Classes[:], o.Like.Features
	}
	if len(classes) != 2 {
		return nil, refusal.Newf("%s: there are %d classes, not 2", path, len(classes))
	}
	s.Samples, s.Classes = len(rows), [2]string(classes)
	s.X, s.Y = hostmem.View[float32](hostmem.Alloc(4*s.Samples*s.Features)), make([]float32, s.Samples)
	for i, row := range rows {
		for j := range s.Features {
			s.X[i*s.Features+j] = row[j]
		}
		s.Y[i] = float32(slices.Index(classes, labels[i]))
	}
	return s, nil
}
