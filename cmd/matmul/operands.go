package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/matmul/matmul/cmd/matmul/internal/flags"
	"github.com/matmul/matmul/internal/format/matfile"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/workload/product"
	"github.com/matmul/matmul/matrix"
)

const defaultSize = 4096

// operands is where A and B come from: files, or the seed.
type operands struct {
	origin
	dtype string
	// trans is -transa and -transb.
	trans [2]bool
	// given reports whether the command line had a flag.
	given func(name string) bool
	// paths are FILE or FILE:NAME, or empty for an operand that is generated.
	// Only rank 0's process opens the files. If A and B are one, B's is A's.
	paths [2]string
	files [2]*matfile.File
}

// origin is what rank 0's process finds out about the operands, and tells the others.
type origin struct {
	product.Problem
	FromFile [2]bool
	OneFile  bool
	// Transposed says that an operand's transpose is what lies row after row, and Mapped that it takes no memory.
	Transposed, Mapped [2]bool
}

func (o *operands) addOperandFlags(set flags.Set) {
	flags.Var(set, &o.dtype, "dtype", "`"+strings.Join(typeNames, "|")+"` the element type (default f32, or that of the files)", func(text string) error {
		if strings.EqualFold(text, "tf32") {
			return errors.New("that is a way to multiply f32; use -math tf32")
		}
		t, err := typeNamed(text)
		if err != nil {
			return errors.New("use one of " + strings.Join(typeNames, ", "))
		}
		o.dtype = t.String()
		return nil
	})
	addResultFlag(set, &o.OType)
	set.PerProcess().Input(&o.paths[grid.A], "a", "`FILE[:NAME]` read A from .npy, Matrix Market or CSV, or from the array\nNAME of .npz or .safetensors; an empty NAME lists them")
	set.PerProcess().Input(&o.paths[grid.B], "b", "`FILE[:NAME]` read B likewise; with only -a or -b, the other is\ngenerated, and its -n or -m is k by default, up to 4096")
	set.Bool(&o.trans[grid.A], "transa", "the file, or the generated matrix, holds A's transpose")
	set.Bool(&o.trans[grid.B], "transb", "likewise for B; the default for a generated B of 8 bits")
	o.given = set.Given
}

// open settles the sizes and the type, reading no more than the files' headers.
func (o *operands) open(ctx context.Context) (err error) {
	if err := o.openFiles(ctx); err != nil {
		return err
	}
	if o.Type = o.typeOfFiles(); o.dtype != "" {
		o.Type, err = typeNamed(o.dtype)
	}
	if o.files[grid.B] == nil && o.Type.Size() == 1 && !o.given("transb") {
		o.trans[grid.B] = true // as matrix units take it
	}
	for name, file := range o.files {
		if file == nil {
			o.Transposed[name] = o.trans[name]
		}
	}
	return cmp.Or(o.settleSizes(), err)
}

func (o *operands) openFiles(ctx context.Context) (err error) {
	o.FromFile = [2]bool{o.paths[grid.A] != "", o.paths[grid.B] != ""}
	if o.FromFile[grid.A] {
		if o.files[grid.A], err = matfile.Open(ctx, o.paths[grid.A]); err != nil {
			return err
		}
		o.files[grid.A].AsRow()
	}
	if o.FromFile[grid.B] {
		if err := o.openB(ctx); err != nil {
			return err
		}
	}
	for name, file := range o.files {
		if file != nil {
			o.trans[name] = o.trans[name] && !file.Vector // as in NumPy, a vector is its own transpose
			o.Transposed[name] = o.trans[name] != file.Transposed
		}
	}
	return nil
}

// openB shares A's file if both are the same matrix.
func (o *operands) openB(ctx context.Context) (err error) {
	a, b := matfile.ParseAddress(o.paths[grid.A]), matfile.ParseAddress(o.paths[grid.B])
	if o.FromFile[grid.A] && (a.Path == b.Path || sameFile(a.Path, b.Path)) {
		if o.OneFile = !o.files[grid.A].Vector && a.Name == b.Name && a.Named == b.Named; o.OneFile {
			o.files[grid.B] = o.files[grid.A]
			return nil
		}
		if info, err := os.Stat(b.Path); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s can be read only once, so it can't give both operands; save it to a file first", b.Path)
		}
	}
	o.files[grid.B], err = matfile.Open(ctx, o.paths[grid.B])
	return err
}

// settleSizes takes the sizes from the files, then from the flags, and then from the defaults.
func (o *operands) settleSizes() (err error) {
	m, k := o.shape(grid.A)
	rowsB, n := o.shape(grid.B)
	if k != rowsB && k != 0 && rowsB != 0 {
		return fmt.Errorf("the shapes don't match: %s and %s, but A needs as many columns as B has rows%s", o.describe(grid.A), o.describe(grid.B), o.transposeHint())
	}
	k = max(k, rowsB)
	for _, size := range []struct {
		flag    string
		value   *int
		inFiles int
	}{{"m", &o.M, m}, {"n", &o.N, n}, {"k", &o.K, k}} {
		if *size.value != 0 && size.inFiles != 0 && *size.value != size.inFiles {
			err = cmp.Or(err, fmt.Errorf("-%s %d contradicts the files, which make it %d; leave it out", size.flag, *size.value, size.inFiles))
		}
		*size.value = cmp.Or(*size.value, size.inFiles)
	}
	// Beside a file, a generated operand is square unless that would be large.
	free := cmp.Or(min(k, defaultSize), o.N, defaultSize)
	o.M, o.N, o.K = cmp.Or(o.M, free), cmp.Or(o.N, free), cmp.Or(o.K, free)
	return err
}

// typeOfFiles returns the default type, which holds the values of both files.
func (o *operands) typeOfFiles() matrix.Type {
	a, b := cmp.Or(o.files[grid.A], o.files[grid.B]), cmp.Or(o.files[grid.B], o.files[grid.A])
	switch {
	case a == nil, a.Type != b.Type && a.Type.Size() == b.Type.Size():
		return matrix.F32
	case b.Type.Size() > a.Type.Size():
		return b.Type
	}
	return a.Type
}

// checkReplacing refuses an output that would destroy the other arrays of an operand's file.
func (o *operands) checkReplacing(output string) error {
	for name, file := range o.files {
		if file != nil && file.Others > 0 && sameFile(output, matfile.ParseAddress(o.paths[name]).Path) {
			return fmt.Errorf("-o %s would replace all %d arrays in that file with C; name another", output, file.Others+1)
		}
	}
	return nil
}

// mapWhole finds out which files a process that holds everything can map.
func (o *operands) mapWhole() {
	for name, file := range o.files {
		o.Mapped[name] = file != nil && file.Maps(o.Type)
	}
}

// shape returns the size of an operand from a file, as the product uses it, or zeros for one that is generated.
func (o *operands) shape(name grid.Name) (rows, cols int) {
	if o.files[name] == nil {
		return 0, 0
	}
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
