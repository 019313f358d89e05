// Package saved finds what -json printed in a file as users save it: compressed, in UTF-16, or among a launcher's lines.
package saved

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/matmul/matmul/internal/format/source"
	"github.com/matmul/matmul/internal/format/text"
	"github.com/matmul/matmul/internal/report"
)

// Read returns the one result in a file, without a burn's timelines. It reuses buffer, and its errors name the file.
func Read(ctx context.Context, path string, buffer *bytes.Buffer) (json.RawMessage, error) {
	src, err := source.Open(ctx, path)
	if err != nil {
		return nil, source.Naming(path, err)
	}
	defer func() { _ = src.Close() }() // it was only read
	defer context.AfterFunc(ctx, src.Interrupt)()
	buffer.Reset()
	if err := text.Copy(buffer, src); err != nil {
		return nil, source.Naming(path, err)
	}
	result, err := find(withoutTimelines(buffer.Bytes()))
	if err != nil {
		return nil, source.Naming(path, err)
	}
	return result, nil
}

// withoutTimelines empties a burn's timelines, which are nearly all of its bytes and so of the time to decode it.
// They hold no text that could have a bracket. Their line breaks stay, so that errors give the right line.
func withoutTimelines(content []byte) (kept []byte) {
	const opening = `"timeline": [`
	for {
		before, rest, found := bytes.Cut(content, []byte(opening))
		end := 0
		for depth := 1; found && depth > 0; end++ {
			next := bytes.IndexByte(rest[end:], ']')
			if found = next >= 0; found {
				depth += bytes.Count(rest[end:end+next], []byte("[")) - 1
				end += next
			}
		}
		if !found {
			return append(kept, content...)
		}
		breaks := bytes.Repeat([]byte("\n"), bytes.Count(rest[:end], []byte("\n")))
		kept, content = append(kept, slices.Concat(before, []byte(opening), breaks)...), rest[end-1:]
	}
}

// objectStart finds a JSON object that begins a line, among those that a launcher or NCCL has printed.
var objectStart = regexp.MustCompile(`(?:^|[\n\r])[ \t]*\{\s*(?:"|$)`)

// find returns the one object in content that has this version's schema.
func find(content []byte) (found json.RawMessage, _ error) {
	missing := errors.New("no line begins a JSON object; save what matmul prints with -json, without a launcher's labels")
	for at := 0; ; {
		match := objectStart.FindIndex(content[at:])
		if match == nil {
			break
		}
		at += match[0]
		var marks struct {
			Schema      int             `json:"schema"`
			NCCLVersion json.RawMessage `json:"nccl_version"`
		}
		decoder := json.NewDecoder(bytes.NewReader(content[at:]))
		err := decoder.Decode(&marks)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line := 1 + bytes.Count(content[:at+int(syntax.Offset)-1], []byte("\n"))
			return nil, fmt.Errorf("the JSON is broken in line %d: %w", line, err)
		} else if source.EndedEarly(err) {
			return nil, errors.New("the JSON is cut short")
		}
		object := content[at:][:decoder.InputOffset()]
		switch at += len(object); {
		case marks.NCCLVersion != nil:
			return nil, errors.New("this has the layout of nccl-tests' -J; save what matmul collective prints with -json")
		case marks.Schema == 0: // such as a line of another program's log
			missing = errors.New(`this JSON is no result of matmul: it has no number for "schema"`)
		case marks.Schema != report.Schema:
			return nil, fmt.Errorf("this has schema %d, and this version of matmul reads only schema %d", marks.Schema, report.Schema)
		case found != nil:
			return nil, errors.New("this holds more than one result; give each a file of its own")
		default:
			found = object
		}
	}
	if found == nil {
		return nil, missing
	}
	return found, nil
}
