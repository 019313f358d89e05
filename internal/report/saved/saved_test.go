package saved

import (
	"encoding/json"
	"testing"
)

// Package compare tests the files that users save.
func FuzzWhatIsFoundIsJSON(f *testing.F) {
	f.Add("srun: queued\n{\"schema\": 1, \"timeline\": [[1],\n[2]]}\nNCCL INFO }")
	f.Add(`{"level": "info"}` + "\n" + `{"schema": 1, "timeline": [[`)
	f.Fuzz(func(t *testing.T, content string) {
		if found, err := find(withoutTimelines([]byte(content))); (err == nil) != json.Valid(found) {
			t.Errorf("got %q, %v", found, err)
		}
	})
}
