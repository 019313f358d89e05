package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/matmul/matmul/cmd/matmul/internal/flags"
	"github.com/matmul/matmul/internal/format/matfile"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/workload/product"
)

const defaultSize = 4096

// operands is where A and B come from: files, or the seed.
type operands struct {
	origin
	dtype string
	// trans is -transa and -transb.
	trans [2]bool
	// Only rank 0's process opens the files. If A and B are one, B's is A's.
	paths [2]string
	files [2]*matfile.File
}

// origin is what rank 0's process finds out about the operands, and tells the others.
type origin struct {
	product.Problem
	FromFiles, OneFile bool
	// Transposed says that an operand's transpose is what lies row after row, and Mapped that it takes no memory.
	Transposed, Mapped [2]bool
}

func (o *operands) addOperandFlags(set flags.Set) {
	set.Count(&o.N, "n", fmt.Sprintf("`N` columns of B and C (default %d)", defaultSize))
	set.Count(&o.M, "m", "`N` rows of A and C (default n)")
	set.Count(&o.K, "k", "`N` columns of A and rows of B (default n)")
	flags.Var(set, &o.dtype, "dtype", "`"+strings.Join(typeNames, "|")+"` the element type (default f32, or that of the files)", func(text string) error {
		t, err := typeNamed(text)
		if err != nil {
			return errors.New("use one of " + strings.Join(typeNames, ", "))
		}
		o.dtype = t.String()
		return nil
	})
	set.PerProcess().Input(&o.paths[grid.A], "a", "`FILE` read A from .npy, Matrix Market or CSV, gzipped or not")
	set.PerProcess().Input(&o.paths[grid.B], "b", "`FILE` read B likewise")
	set.Bool(&o.trans[grid.A], "transa", "the file, or the generated matrix, holds A's transpose")
	set.Bool(&o.trans[grid.B], "transb", "likewise for B")
}

// open settles the sizes and the type, reading no more than the files' headers.
func (o *operands) open() (err error) {
	if o.paths == [2]string{} {
		o.N = cmp.Or(o.N, defaultSize)
		o.M, o.K, o.Transposed = cmp.Or(o.M, o.N), cmp.Or(o.K, o.N), o.trans
		o.Type, err = typeNamed(cmp.Or(o.dtype, "f32"))
		return err
	}
	if err := o.openFiles(); err != nil {
		return err
	}
	m, k := o.shape(grid.A)
	rowsB, n := o.shape(grid.B)
	if k != rowsB {
		return fmt.Errorf("the shapes don't match: %s and %s, but A needs as many columns as B has rows%s", o.describe(grid.A), o.describe(grid.B), o.transposeHint())
	}
	for _, size := range []struct {
		flag    string
		value   *int
		inFiles int
	}{{"m", &o.M, m}, {"n", &o.N, n}, {"k", &o.K, k}} {
		if *size.value != 0 && *size.value != size.inFiles {
			return fmt.Errorf("-%s %d contradicts the files, which make it %d; leave it out", size.flag, *size.value, size.inFiles)
		}
		*size.value = size.inFiles
	}
	wider := o.files[grid.A].Type
	if other := o.files[grid.B].Type; other.Size() > wider.Size() {
		wider = other
	}
	o.Type, err = typeNamed(cmp.Or(o.dtype, wider.String()))
	return err
}

func (o *operands) openFiles() (err error) {
	if slices.Contains(o.paths[:], "") {
		return errors.New("-a and -b go together; name the same file twice to square a matrix")
	}
	o.FromFiles = true
	if o.files[grid.A], err = matfile.Open(o.paths[grid.A]); err != nil {
		return err
	}
	o.files[grid.B] = o.files[grid.A]
	o.OneFile = !o.files[grid.A].Vector && (o.paths[grid.A] == o.paths[grid.B] || sameFile(o.paths[grid.A], o.paths[grid.B]))
	if !o.OneFile {
		if o.files[grid.B], err = matfile.Open(o.paths[grid.B]); err != nil {
			return err
		}
	}
	o.files[grid.A].AsRow()
	for name, file := range o.files {
		file.AsStored()
		o.trans[name] = o.trans[name] && !file.Vector // as in NumPy, a vector is its own transpose
		o.Transposed[name] = o.trans[name] != file.Transposed
	}
	return nil
}

// mapWhole finds out which files a process that holds everything can map.
func (o *operands) mapWhole() {
	for name, file := range o.files {
		o.Mapped[name] = file != nil && file.Maps(o.Type)
	}
}

// shape returns the size of an operand from a file, as the product uses it.
func (o *operands) shape(name grid.Name) (rows, cols int) {
	b := grid.Whole(o.files[name].Rows, o.files[name].Cols).TransposedIf(o.Transposed[name])
	return b.Rows.Len(), b.Cols.Len()
}

func (o *operands) describe(name grid.Name) string {
	rows, cols := o.shape(name)
	if o.trans[name] {
		return fmt.Sprintf("%v (the transpose of %s, which is %d×%d) is %d×%d", name, o.paths[name], cols, rows, rows, cols)
	}
	return fmt.Sprintf("%v (%s) is %d×%d", name, o.paths[name], rows, cols)
}

// transposeHint names the flags with which the shapes would match.
func (o *operands) transposeHint() string {
	var remedies []string
	m, k := o.shape(grid.A)
	rowsB, n := o.shape(grid.B)
	for name, matches := range [2]bool{m == rowsB, k == n} {
		if flag := [...]string{"-transa", "-transb"}[name]; matches && o.trans[name] {
			remedies = append(remedies, "without "+flag)
		} else if matches && !o.files[name].Vector {
			remedies = append(remedies, "with "+flag)
		}
	}
	if remedies == nil {
		return ""
	}
	return "; they would match " + strings.Join(remedies, " or ")
}

func (o *operands) close() {
	for _, file := range o.files {
		if file != nil {
			_ = file.Close() // it was only read
		}
	}
}
