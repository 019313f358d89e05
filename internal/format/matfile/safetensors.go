package matfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/format/source"
)

const (
	// tensorLengthSize is the size of the header's length, with which a safetensors file starts.
	tensorLengthSize = 8
	// maxTensorHeader is the limit of the format's own library.
	maxTensorHeader = 100_000_000
)

// tensorCodes has the key in storedTypes of each safetensors type that can be read.
var tensorCodes = map[string]string{
	"F64": "f8", "F32": "f4", "F16": "f2", "BF16": codeOf(dtype.BF16), "F8_E4M3": codeOf(dtype.E4M3), "F8_E5M2": codeOf(dtype.E5M2),
	"I64": "i8", "I32": "i4", "I16": "i2", "I8": "i1", "U64": "u8", "U32": "u4", "U16": "u2", "U8": "u1", "BOOL": "b1",
}

// tensor is an entry of the header. Its offsets count from the header's end.
type tensor struct {
	Type    string  `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"`
}

// isSafetensors looks for a length and then JSON, since the format has no signature. One of them will do, so that
// a damaged file is told what is wrong with it.
func isSafetensors(src *source.Source) bool {
	if len(src.Head) < tensorLengthSize {
		return false
	}
	length, rest := src.Head[:tensorLengthSize], src.Head[tensorLengthSize:]
	if strings.HasSuffix(length, "\x00\x00\x00\x00") {
		return strings.HasPrefix(rest, "{") || src.Foreign() == nil
	}
	return (strings.HasPrefix(rest, `{"`) || strings.HasPrefix(rest, "{}")) && (strings.ContainsRune(length, 0) || !utf8.ValidString(length))
}

func openSafetensors(src *source.Source, at Address) (*File, error) {
	length := le.Uint64([]byte(src.Head))
	if length > maxTensorHeader {
		return nil, fmt.Errorf("the safetensors header claims to be %d bytes long, and the limit is %d", length, maxTensorHeader)
	}
	if err := src.CheckRoom(tensorLengthSize, int64(length), fmt.Sprintf("the safetensors header claims to be %d bytes long", length)); err != nil {
		return nil, err
	}
	_, _ = src.Discard(tensorLengthSize) // they are in Head
	start := tensorLengthSize + int64(length)
	var members []member
	var taken, end int64
	err := eachTensor(io.LimitReader(src, int64(length)), func(name string, t tensor) {
		from, to := t.Offsets[0], t.Offsets[1]
		taken, end = taken+to-from, max(end, to)
		members = append(members, member{name, from, to,
			func() string { return shapeText(t.Shape) + "\t" + printable(t.Type) },
			func() (*File, error) { return t.open(src, start) },
		})
	})
	if err != nil {
		return nil, fmt.Errorf("the safetensors header is malformed: %w", err)
	}
	if err := src.CheckRoom(start, end, fmt.Sprintf("the header claims %d bytes of tensors", end)); err != nil {
		return nil, err
	}
	if src.IsPlainFile() {
		end = src.Size - start
	}
	// The format allows no spare bytes, and they are the only sign of a wrong offset or length.
	f, err := openMember(members, at)
	if err == nil && taken != end {
		return nil, fmt.Errorf("the file is damaged: its tensors take %d of the %d bytes after the header", taken, end)
	}
	return f, err
}

// eachTensor reads all the header. It goes by tokens, since a map would hide a name that is there twice.
func eachTensor(header io.Reader, use func(name string, t tensor)) error {
	decoder := json.NewDecoder(header)
	if first, err := decoder.Token(); err != nil || first != json.Delim('{') {
		return errors.Join(errors.New("it is not a JSON object"), err)
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		var t tensor
		name, _ := key.(string)
		if name == "__metadata__" {
			err = decoder.Decode(new(json.RawMessage))
		} else if err = decoder.Decode(&t); err == nil {
			if err = t.check(); err == nil {
				use(name, t)
			}
		}
		if err != nil {
			return fmt.Errorf("%.200q: %.200s", name, err.Error())
		}
	}
	if _, err := decoder.Token(); err != nil {
		return fmt.Errorf("its JSON doesn't end: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("something follows its JSON")
	}
	return nil
}

// check refuses an entry that contradicts itself. One of an unknown type is refused only if it is chosen.
func (t tensor) check() error {
	switch {
	case t.Type == "" || t.Shape == nil || len(t.Offsets) != 2:
		return errors.New("a tensor needs a dtype, a shape and two data_offsets")
	case t.Offsets[0] < 0 || t.Offsets[1] < t.Offsets[0] || t.Offsets[1] > math.MaxInt64/2:
		return fmt.Errorf("the data_offsets %d are impossible", t.Offsets)
	case slices.ContainsFunc(t.Shape, func(length int) bool { return length < 0 }):
		return fmt.Errorf("the shape %s is impossible", shapeText(t.Shape))
	}
	stored, known := storedTypes[tensorCodes[t.Type]]
	need := float64(stored.size) // exact for any file, and can't wrap around
	for _, length := range t.Shape {
		need = min(need*float64(length), math.MaxFloat64)
	}
	if given := t.Offsets[1] - t.Offsets[0]; known && need != float64(given) {
		return fmt.Errorf("the shape %s of %s takes %.16g bytes, but the data_offsets give it %d", shapeText(t.Shape), t.Type, need, given)
	}
	return nil
}

// open is for a source that has been read up to start, the header's end.
func (t tensor) open(src *source.Source, start int64) (*File, error) {
	code, known := tensorCodes[t.Type]
	switch {
	case t.Type == "C64":
		return nil, notReal("complex numbers")
	case !known:
		return nil, fmt.Errorf("the element type %.40q can't be read; save the tensor as BF16 or F32", t.Type)
	}
	a, err := newArray(Array{Offset: start + t.Offsets[0], Code: code}, t.Shape, false)
	if err != nil {
		return nil, err
	}
	if src.IsPlainFile() {
		return newArrayFile(a, io.NewSectionReader(src.File, a.Offset, a.Bytes()), src.Verify, true), nil
	}
	if _, err = src.Discard(int(t.Offsets[0])); source.EndedEarly(err) {
		err = source.CutShort(a.claim(), 0)
	}
	return newArrayFile(a, src, src.Verify, false), err
}

// formatTensorHeader returns the start of a file that holds one tensor, whose elements it aligns as a .npy file's.
func formatTensorHeader(name string, a Array, shape []int) ([]byte, error) {
	t := tensor{Shape: shape, Offsets: []int64{0, a.Bytes()}}
	for tensorType, code := range tensorCodes {
		if code == a.Code {
			t.Type = tensorType
		}
	}
	text, err := json.Marshal(map[string]tensor{name: t})
	text = append(text, strings.Repeat(" ", npyAlignment-(tensorLengthSize+len(text))%npyAlignment)...)
	return append(le.AppendUint64(nil, uint64(len(text))), text...), err
}
