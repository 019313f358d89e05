package matfile

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/host/mem"
)

// widestElement is the size of a long double.
const widestElement = 16

var (
	le            = binary.LittleEndian
	hostBigEndian = binary.NativeEndian.Uint16([]byte{0, 1}) == 1
)

// storedType is an element type that a file may have.
type storedType struct {
	size int
	// decode widens aligned elements in the machine's byte order. It is nil for long double, which can fail.
	decode func(dst []float64, src []byte)
}

// storedTypes has the types of the table, and NumPy's other real ones, by their codes.
var storedTypes = func() map[string]storedType {
	types := map[string]storedType{
		"b1": {1, decodeBool}, "i2": {2, decodeShort[int16]}, "u2": {2, decodeShort[uint16]},
		"f12": {size: 12}, "f16": {size: widestElement},
	}
	for _, t := range dtype.All() {
		types[codeOf(t)] = storedType{t.Size, t.Decode}
	}
	return types
}()

func codeOf(t *dtype.Traits) string { return cmp.Or(t.NumPy, t.Name) }

// numpyNames has what numpy.dtype takes for each code on a 64-bit Unix, or does once ml_dtypes is imported. The usual name is first.
var numpyNames = map[string]string{
	"b1": "bool b1 ? bool_ bool8", "f2": "float16 f2 e half", "f4": "float32 f4 f single", "f8": "float64 f8 d double float float_",
	"f12": "float96 f12", "f16": "float128 f16 g longdouble longfloat",
	"i1": "int8 i1 b byte", "i2": "int16 i2 h short", "i4": "int32 i4 i intc", "i8": "int64 i8 l q p n int int_ intp int0 long longlong",
	"u1": "uint8 u1 B ubyte", "u2": "uint16 u2 H ushort", "u4": "uint32 u4 I uintc", "u8": "uint64 u8 L Q P N uint uintp uint0 ulong ulonglong",
	codeOf(dtype.BF16): "bfloat16", codeOf(dtype.E4M3): "float8_e4m3fn", codeOf(dtype.E5M2): "float8_e5m2",
}

// numpyName returns "float64" for "<f8", which could pass for an 8-bit float.
func numpyName(descr string) string {
	code, _, _ := parseDescr(descr)
	name, _, _ := strings.Cut(numpyNames[code], " ")
	return cmp.Or(name, descr)
}

var otherKinds = map[byte]string{
	'c': "complex numbers", 'F': "complex numbers", 'D': "complex numbers", 'O': "Python objects", 'o': "Python objects",
	'S': "strings", 'U': "strings", 'M': "datetimes", 'm': "timedeltas",
	'V': "raw bytes (as NumPy saves bfloat16 and fp8, which .safetensors can hold)",
}

// descrFiller matches what NumPy takes in a type and ignores: a shape of one element, as in "(1,)f4", and padding, as in "f04".
var descrFiller = regexp.MustCompile(`^([<>|=]?)(?:1|\((?:1,)?\))|\b([biuf])[ +0]+([1-9])`)

// parseDescr splits a type such as "<f8" into a key of storedTypes and a byte order.
func parseDescr(descr string) (code string, bigEndian bool, err error) {
	code, bigEndian = descrFiller.ReplaceAllString(descr, "$1$2$3"), hostBigEndian
	if code != "" && strings.ContainsAny(code[:1], "<>|=") {
		code, bigEndian = code[1:], code[0] == '>' || code[0] != '<' && hostBigEndian
	}
	for known, names := range numpyNames {
		if slices.Contains(strings.Fields(names), code) {
			return known, bigEndian, nil
		}
	}
	if code != "" && otherKinds[code[0]] != "" {
		return "", false, notReal(otherKinds[code[0]])
	}
	return "", false, fmt.Errorf("the element type %.40q is unknown", descr)
}

func notReal(what string) error {
	return fmt.Errorf("the file holds %s, and only real numbers can be multiplied", what)
}

func decodeBool(dst []float64, src []byte) {
	for at := range dst {
		dst[at] = float64(min(src[at], 1))
	}
}

func decodeShort[T int16 | uint16](dst []float64, src []byte) {
	for at, v := range mem.View[T](src)[:len(dst)] {
		dst[at] = float64(v)
	}
}
