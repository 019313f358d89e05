package matfile

import (
	"archive/zip"
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matmul/matmul/matrix"
)

func safetensors(header, data string) string {
	return pack(uint64(len(header))) + header + data
}

// entry is a tensor in a header.
func entry(name, dtype, shape string, from, to int) string {
	return fmt.Sprintf(`%q:{"dtype":%q,"shape":[%s],"data_offsets":[%d,%d]}`, name, dtype, shape, from, to)
}

func oneTensor(dtype, shape, data string) string {
	return safetensors("{"+entry("w", dtype, shape, 0, len(data))+"}", data)
}

// zipped takes pairs of a name and a content.
func zipped(method uint16, files ...string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for ; len(files) > 0; files = files[2:] {
		w, _ := archive.CreateHeader(&zip.FileHeader{Name: files[0], Method: method})
		_, _ = w.Write([]byte(files[1]))
	}
	_ = archive.Close()
	return out.String()
}

// zippedAs stores content under a header that needn't be true.
func zippedAs(header zip.FileHeader, content string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	header.Name, header.CRC32 = "w.npy", crc32.ChecksumIEEE([]byte(content))
	w, _ := archive.CreateRaw(&header)
	_, _ = w.Write([]byte(content))
	_ = archive.Close()
	return out.String()
}

const oddName = "layers/0:q.weight"

// archives have a byte, and then the row (1, 2) under oddName.
var archives = func() map[string]string {
	tensors := safetensors(`{"__metadata__":{"format":"pt"},`+entry(oddName, "F64", "1,2", 1, 17)+","+entry("flag", "BOOL", "1", 0, 1)+","+
		entry("none", "F4", "0,3", 1, 1)+"}  ", "\x01"+pack(1.0, 2))
	members := []string{"flag.npy", npy("|b1", "False", "(1,)", "\x01"), "readme.txt", "text", oddName + ".npy", oneByTwo[0]}
	return map[string]string{
		"safetensors": tensors, "gzipped": gzipped(tensors), "stored": zipped(zip.Store, members...), "deflated": zipped(zip.Deflate, members...),
	}
}()

func TestASparseNpzIsNamedAsSuch(t *testing.T) {
	var members []string
	for _, name := range []string{"indices", "indptr", "format", "shape", "data"} {
		members = append(members, name+".npy", oneByTwo[0])
	}
	sparse := zipped(zip.Deflate, members...)
	wantOpenRefuses(t, []refusal{
		{sparse, "sparse matrix; save it as Matrix Market, with scipy.io.mmwrite"}, {zipped(zip.Deflate, members[6:]...), "add :NAME"},
	})
	if f := open(t, save(t, sparse)+":data"); f.Cols != 2 {
		t.Errorf("its values alone have %d columns", f.Cols)
	}
}

func TestAnArrayIsFoundByItsName(t *testing.T) {
	for name, content := range archives {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "at 12:30")
			if os.WriteFile(path, []byte(content), 0o644) != nil {
				t.Skip("names can't have colons here")
			}
			f := open(t, path+":"+oddName)
			m, err := f.Read(t.Context(), matrix.F32)
			must(t, err)
			wantMatrix(t, m, 2, 1, 2)
			if _, direct := f.Array(); direct != (name == "safetensors" || name == "stored") || f.Others == 0 {
				t.Errorf("direct is %v, with %d others", direct, f.Others)
			}
			_, err = Open(t.Context(), path+":q.wieght")
			wantError(t, err, path, "the nearest first:\n  "+oddName+"  1×2  ")

			must(t, os.WriteFile(path+":flag", []byte("7\n"), 0o644))
			m, err = open(t, path+":flag").Read(t.Context(), matrix.F32)
			must(t, err)
			wantMatrix(t, m, 1, 7)
		})
	}
	open(t, save(t, archives["stored"])+":flag.npy")
	path := save(t, oneByTwo[0])
	_, err := Open(t.Context(), path+":w")
	wantError(t, err, path, "only .npz and .safetensors")
}

func TestAScaleThatIsNotAppliedIsNoted(t *testing.T) {
	path := save(t, safetensors("{"+entry("w", "F8_E4M3", "1", 0, 1)+","+entry("w_scale", "F32", "1", 1, 5)+"}", "12345"))
	if w, scale := open(t, path+":w"), open(t, path+":w_scale"); !strings.Contains(fmt.Sprint(w.Notes), `"w_scale" is not applied`) || scale.Notes != nil {
		t.Errorf("got %q and %q", w.Notes, scale.Notes)
	}
}

func TestALongListIsCutUnlessAllAreAskedFor(t *testing.T) {
	entries := []string{entry("red\x1b", "U8", "", 0, 1)}
	for layer := range 99 {
		entries = append(entries, entry(fmt.Sprintf("layers.%d.attn.q_proj", layer), "U8", "1,1", layer+1, layer+2))
	}
	header := strings.ReplaceAll("{"+strings.Join(entries, ",")+"}", `\x1b`, `\u001b`)
	path := save(t, safetensors(header, strings.Repeat("1", 100)))
	for suffix, want := range map[string]struct {
		lines int
		text  string
	}{
		"":                  {maxListed + 2, "and 80 more"},
		":":                 {101, `"red\x1b"`},
		":layers.77.q_proj": {maxListed + 2, "first:\n  layers.77.attn.q_proj"},
	} {
		if _, err := Open(t.Context(), path+suffix); err == nil || strings.Count(err.Error(), "\n")+1 != want.lines || !strings.Contains(err.Error(), want.text) {
			t.Errorf("%q: got %v", suffix, err)
		}
	}
}

func TestTensorTypes(t *testing.T) {
	for dtype, c := range map[string]struct {
		data   string
		typ    matrix.Type
		values [2]float64
	}{
		"F64": {pack(-0.1, inf), matrix.F64, [2]float64{-0.1, inf}}, "F32": {pack[float32](-1.5, 3), matrix.F32, [2]float64{-1.5, 3}},
		"F16": {pack[uint16](0xbe00, 1), matrix.F16, [2]float64{-1.5, 0x1p-24}}, "BF16": {pack[uint16](0xbfc0, 1), matrix.BF16, [2]float64{-1.5, 0x1p-133}},
		"F8_E4M3": {"\xfe\x7f", matrix.FP8, [2]float64{-448, nan}}, "F8_E5M2": {"\xfb\x7c", matrix.F64, [2]float64{-57344, inf}},
		"I8": {"\x80\x7f", matrix.Int8, [2]float64{-128, 127}}, "U8": {"\xff\x00", matrix.F64, [2]float64{255, 0}},
		"I16": {pack[int16](-2, 3), matrix.F64, [2]float64{-2, 3}}, "U16": {pack[uint16](65535, 3), matrix.F64, [2]float64{65535, 3}},
		"I32": {pack[int32](-2, 3), matrix.F64, [2]float64{-2, 3}}, "U32": {pack[uint32](1<<31, 3), matrix.F64, [2]float64{1 << 31, 3}},
		"I64": {pack[int64](-2, 3), matrix.F64, [2]float64{-2, 3}}, "U64": {pack[uint64](1<<63, 3), matrix.F64, [2]float64{1 << 63, 3}},
		"BOOL": {"\x01\x00", matrix.F64, [2]float64{1, 0}},
	} {
		content := oneTensor(dtype, "1,2", c.data)
		if got := open(t, save(t, content)).Type; got != c.typ {
			t.Errorf("%s counts as %v", dtype, got)
		}
		for _, typ := range []matrix.Type{c.typ, matrix.F64} {
			m, _ := read(t, content, typ)
			wantMatrix(t, m, 2, c.values[:]...)
		}
	}
	bytes := npy("|i1", "False", "(1,)", "\x01")
	if alone, member := open(t, save(t, bytes)).Type, open(t, save(t, zipped(zip.Store, "w.npy", bytes))).Type; alone != matrix.F64 || member != matrix.Int8 {
		t.Errorf("int8 counts as %v in a .npy file, and as %v in a .npz", alone, member)
	}
}

func TestAHeaderMayLookLikeAnotherFormat(t *testing.T) {
	header := "{" + entry(strings.Repeat("m", 247)+"ustard", "U8", "1", 0, 1) + "}"
	for _, length := range []int{len(header), 0x8b1f} { // tar's signature, and gzip's
		m, _ := read(t, safetensors(fmt.Sprintf("%-*s", length, header), "\x05"), matrix.F32)
		wantMatrix(t, m, 1, 5)
	}
}

func TestBadSafetensorsAreRefused(t *testing.T) {
	two := func(first, second string) string { return safetensors("{"+first+","+second+"}", "1234") }
	good := oneTensor("U8", "2,2", "1234")
	wantOpenRefuses(t, []refusal{
		{good[:len(good)-1], "holds only 3; it may be cut short"},
		{good[:20], "may be cut short"},
		{gzipped(good[:20]), "malformed"},
		{good + "5", "take 4 of the 5 bytes"},
		{safetensors("{"+entry("w", "U8", "3", 1, 4)+"}", "1234"), "take 3 of the 4 bytes"},
		{pack[uint64](1<<31) + good[8:], "the limit is"},
		{pack[uint64](1<<64-1) + good[8:], "the limit is"},
		{safetensors("[1]", ""), "not a JSON object"},
		{safetensors("{}", ""), "no arrays"},
		{safetensors("{}{}", ""), "follows its JSON"},
		{safetensors(`{"w":{"dtype":"U8","shape":[1]}}`, "1"), "two data_offsets"},
		{two(entry("w", "U8", "2", 0, 2), entry("w", "U8", "2", 2, 4)), `the same name, "w"`},
		{two(entry("v", "U8", "3", 0, 3), entry("w", "U8", "2", 2, 4)), `"v" and "w" overlap`},
		{two(entry("v", "U8", "2", 0, 2), entry("w", "U8", "2", 4, 2)), "are impossible"},
		{two(entry("v", "U8", "2", -2, 0), entry("w", "U8", "4", 0, 4)), "are impossible"},
		{oneTensor("U8", "-2,-2", "1234"), "is impossible"},
		{oneTensor("U8", "1.5", "1"), "malformed"},
		{oneTensor("F32", "2,2", "1234"), "takes 16 bytes, but the data_offsets give it 4"},
		{oneTensor("F32", "4611686018427387905", "1234"), "but the data_offsets give it 4"}, // which wraps around to 4
		{oneTensor("U8", "1,2,2", "1234"), "its shape is 1×2×2"},
		{oneTensor("U8", "", "1"), "0 dimensions"},
		{oneTensor("U8", "0,4", ""), "no elements"},
		{oneTensor("C64", "1", "12345678"), "complex"},
		{oneTensor("F4", "2,2", "12"), `"F4" can't be read`},
		{gzipped(safetensors("{"+entry("w", "U8", "1000000,1000", 0, 1e9)+"}", "")), "gzipped bytes hold at most"},
		{"{\n  \"metadata\": {\n    \"total_size\": 4", "index of a model's files"},
	})
	wantReadRefuses(t, matrix.F32, []refusal{{gzipped(good[:len(good)-1]), "holds only 3"}})
}

func TestBadNpzAreRefused(t *testing.T) {
	row := oneByTwo[0]
	size, good := uint64(len(row)), zipped(zip.Store, "w.npy", row)
	both := zipped(zip.Store, "v.npy", row, "w.npy", row)
	const offsetBeforeName = 4 // in the directory
	second := strings.LastIndex(both, "w.npy")
	wantOpenRefuses(t, []refusal{
		{good[:len(good)-30], "may be cut short"},
		{gzipped(good), "decompress it first"},
		{zipped(zip.Store, "model/data.pkl", "x"), "PyTorch"},
		{zipped(zip.Store, "w.npy", row, "w.npy", row), `the same name, "w"`},
		{both[:second-offsetBeforeName] + pack[uint32](0) + both[second:], "overlap"},
		{both, "  w  1×2  float64"},
		{zipped(zip.Store, "w.npy", "1,2,3,4,5,6"), "not in .npy format"},
		{zipped(zip.Deflate, "w.npy", npy("|O", "False", "(1,)", "")), "Python objects"},
		{zipped(zip.Deflate, "w.npy", npy("<f8", "False", "(99999, 99999)", "")), "the zip archive gives it 0"},
		{zipped(zip.Deflate, "w.npy", row+string(make([]byte, 1<<16))), "the zip archive gives it 65552"},
		{zippedAs(zip.FileHeader{Method: zip.Deflate, CompressedSize64: size, UncompressedSize64: 1 << 40}, row), "can't hold"},
		{zippedAs(zip.FileHeader{CompressedSize64: 1 << 40, UncompressedSize64: 1 << 40}, row), "not where its directory says"},
		{zippedAs(zip.FileHeader{Method: zip.Deflate, CompressedSize64: size, UncompressedSize64: size}, row), "the zip archive is"},
		{zippedAs(zip.FileHeader{Method: 14, CompressedSize64: size, UncompressedSize64: size}, row), "method 14"},
		{zippedAs(zip.FileHeader{Flags: 1, CompressedSize64: size, UncompressedSize64: size}, row), "encrypted"},
	})
	flipped := strings.Replace(good, pack(2.0), pack(3.0), 1)
	wantReadRefuses(t, matrix.F64, []refusal{{flipped, "checksum"}})
	path := save(t, flipped)
	wantError(t, open(t, path).Verify(t.Context()), path, "checksum")
}
