package imagecache

import (
	"bytes"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

func TestKeysKeepTheirPartsApart(t *testing.T) {
	keys := map[Key]bool{KeyOf("ab", "c"): true, KeyOf("a", "bc"): true, KeyOf("ab c"): true, KeyOf(`ab" "c`): true, KeyOf("ab", "c", ""): true}
	if len(keys) != 5 {
		t.Errorf("five lists have %d keys", len(keys))
	}
}

func TestEveryDamagedByteAndEveryCutIsNoticed(t *testing.T) {
	cache, key := Cache(t.TempDir()), KeyOf("source")
	cache.Put(key, []byte("image"))
	entry, err := os.ReadFile(cache.path(key))
	if image, _ := cache.Get(key); err != nil || string(image) != "image" {
		t.Fatalf("got %q, error %v", image, err)
	}
	for at := range entry {
		flipped := bytes.Clone(entry)
		flipped[at] ^= 1
		for _, damaged := range [][]byte{flipped, entry[:at]} {
			if err := os.WriteFile(cache.path(key), damaged, 0o600); err != nil {
				t.Fatal(err)
			}
			if image, found := cache.Get(key); found {
				t.Errorf("damage at byte %d gave %q", at, image)
			}
		}
	}
}

func TestRacingWritersLeaveOneWholeEntry(t *testing.T) {
	cache, key := Cache(filepath.Join(t.TempDir(), "new", "kernels")), KeyOf("source")
	const size = 200_000
	var writers sync.WaitGroup
	for writer := range byte(8) {
		writers.Go(func() {
			for range 5 {
				cache.Put(key, bytes.Repeat([]byte{writer}, size))
				if image, found := cache.Get(key); found && bytes.Count(image, image[:1]) != size {
					t.Error("an image is a mixture")
				}
			}
		})
	}
	writers.Wait()
	files, err := os.ReadDir(string(cache))
	if _, found := cache.Get(key); !found || len(files) != 1 {
		t.Errorf("found %v among %v, error %v", found, files, err)
	}
}
