package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/format/csv"
	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/internal/format/text"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/matrix"
)

// setter puts a cell into a shape.
type setter func(s *Shape, cell string) error

// setters has one for each column that is no label, by its [columnKey].
var setters = map[string]setter{
	"m":      func(s *Shape, cell string) error { return setCount(&s.Sizes[grid.M], cell) },
	"n":      func(s *Shape, cell string) error { return setCount(&s.Sizes[grid.N], cell) },
	"k":      func(s *Shape, cell string) error { return setCount(&s.Sizes[grid.K], cell) },
	"batch":  optional(func(s *Shape, cell string) error { return setCount(&s.Batch, cell) }),
	"transa": optional(func(s *Shape, cell string) error { return setTransposed(&s.Transposed[grid.A], cell) }),
	"transb": optional(func(s *Shape, cell string) error { return setTransposed(&s.Transposed[grid.B], cell) }),
	"dtype":  optional(func(s *Shape, cell string) error { return setType(&s.DType, cell, dtype.Operands[matrix.Type]()) }),
	"otype":  optional(func(s *Shape, cell string) error { return setType(&s.OType, cell, dtype.Elements[matrix.Type]()) }),
}

// lookalikes has, by [columnKey], what other tools call a column, and what to use here.
var lookalikes = map[string]string{
	"batchsize": "batch", "batchcount": "batch", "batches": "batch",
	"at": "trans_a", "transposea": "trans_a", "bt": "trans_b", "transposeb": "trans_b",
	"precision": "dtype", "datatype": "dtype", "outdtype": "otype", "math": "-math",
}

func ignore(*Shape, string) error { return nil }

func setLabel(s *Shape, cell string) error {
	s.Labels = append(s.Labels, cell)
	return nil
}

func optional(set setter) setter {
	return func(s *Shape, cell string) error {
		if cell == "" {
			return nil
		}
		return set(s, cell)
	}
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// columnKey makes one name of trans_a, transA and "Trans A".
func columnKey(name string) string { return separators.Replace(strings.ToLower(name)) }

// Read returns a shape for each row of a CSV file. Its errors lack the path.
func Read(ctx context.Context, path string) (*List, error) {
	src, err := source.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = src.Close() }() // it was only read
	defer context.AfterFunc(ctx, src.Interrupt)()
	file, err := text.Open(src)
	if err != nil {
		return nil, err
	}
	sheet, err := csv.ReadSheet(file, func(name string) bool { return setters[columnKey(name)] != nil })
	switch {
	case err != nil:
		return nil, err
	case sheet.Names == nil:
		return nil, errors.New("there is no header that names the sizes; start with a line such as m,n,k")
	case len(sheet.Rows) == 0:
		return nil, errors.New("there are no rows below the header")
	case len(sheet.Rows) > MaxShapes:
		return nil, errTooMany
	}
	return listOf(sheet)
}

func listOf(sheet *csv.Sheet) (*List, error) {
	list, columns := &List{Notes: sheet.Notes}, make([]setter, len(sheet.Names))
	hasResults := !slices.ContainsFunc(resultNames, func(name string) bool { return !slices.Contains(sheet.Names, name) })
	for at, name := range sheet.Names {
		key := columnKey(name)
		columns[at] = setters[key]
		switch {
		case hasResults && slices.Contains(resultNames, name):
			columns[at] = ignore
		case columns[at] == nil:
			for name == "" || slices.Contains(list.LabelNames, name) {
				name = fmt.Sprint(cmp.Or(name, "column"), " ", at+1)
			}
			columns[at], list.LabelNames = setLabel, append(list.LabelNames, name)
		case slices.ContainsFunc(sheet.Names[:at], func(earlier string) bool { return columnKey(earlier) == key }):
			return nil, fmt.Errorf("the header has the column %.40q twice", name)
		default:
			list.Columns = append(list.Columns, key)
		}
	}
	for _, name := range list.LabelNames {
		if meant, found := lookalikes[columnKey(name)]; found && !slices.Contains(list.Columns, columnKey(meant)) {
			list.Notes = append(list.Notes, fmt.Sprintf("the column %.40q is only a label; to change what runs, use %s", name, meant))
		}
	}
	for _, row := range sheet.Rows {
		var shape Shape
		for at, set := range columns {
			if err := set(&shape, row.Cells[at]); err != nil {
				return nil, fmt.Errorf("%v (%.40q): %w", text.Place{Line: row.Line, Column: at + 1}, sheet.Names[at], err)
			}
		}
		list.Shapes = append(list.Shapes, shape)
	}
	return list, nil
}

// grouped matches 24,000 and 24.000, which are 24 in one country and 24000 in another.
var grouped = regexp.MustCompile(`^\+?\d{1,3}[.,]\d{3}$`)

// setCount takes 4096.0 and 5E+05 too, as pandas and spreadsheets write them.
func setCount(count *int, cell string) error {
	value, _, err := csv.ParseNumber([]byte(cell))
	switch {
	case err != nil:
		return err
	case grouped.MatchString(cell):
		return fmt.Errorf("%q is ambiguous; write it without a thousands separator or decimals", cell)
	case value < 1 || value != math.Trunc(value):
		return fmt.Errorf("need a whole number, at least 1, not %.40q", cell)
	case value > 1<<53:
		return fmt.Errorf("%.40q is too large", cell)
	}
	*count = int(value)
	return nil
}

// setTransposed also takes the BLAS's T and N.
func setTransposed(transposed **bool, cell string) error {
	switch strings.ToLower(cell) {
	case "true", "t", "yes", "y", "1", "1.0":
		*transposed = new(true)
	case "false", "f", "no", "n", "0", "0.0":
		*transposed = new(false)
	default:
		return fmt.Errorf("need true or false, not %.40q", cell)
	}
	return nil
}

func setType(found **matrix.Type, cell string, among []matrix.Type) error {
	var names []string
	for _, t := range among {
		if dtype.Of(t).IsCalled(strings.TrimPrefix(cell, "torch.")) {
			*found = &t
			return nil
		}
		names = append(names, t.String())
	}
	return fmt.Errorf("%.40q is none of %s", cell, strings.Join(names, ", "))
}
