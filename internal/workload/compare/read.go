package compare

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"

	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/internal/report/saved"
)

// read returns a file's result. It reuses buffer, and its errors name the file.
func read(ctx context.Context, path string, buffer *bytes.Buffer) (*result, error) {
	object, err := saved.Read(ctx, path, buffer)
	if err != nil {
		return nil, err
	}
	r, err := parse(object)
	if err != nil {
		return nil, source.Naming(path, err)
	}
	r.path = path
	return r, nil
}

func parse(object json.RawMessage) (*result, error) {
	r := &result{digest: crc32.ChecksumIEEE(object)}
	if err := json.Unmarshal(object, &r.fields); err != nil {
		return nil, wrongType(err)
	}
	return r, r.identify()
}

func wrongType(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%q is not as matmul writes it: it has a JSON %s", embeddedName.ReplaceAllString(wrong.Field, ""), wrong.Value)
	}
	return err
}

// embeddedName matches the Go names that package json puts in a field's path.
var embeddedName = regexp.MustCompile(`\b(?:\w*[A-Z]\w*|verdict)\.`)

// identify finds the result's kind, and describes it.
func (r *result) identify() error {
	at := slices.IndexFunc(kinds, func(k kind) bool { return k.matches(&r.fields) })
	switch {
	case r.Outliers != nil:
		return errors.New("this is the output of matmul compare, not of a run")
	case at >= 0:
		r.kind = &kinds[at]
	case r.Error == "":
		return errors.New("this has none of the figures that matmul compare knows")
	}
	return r.describe()
}
