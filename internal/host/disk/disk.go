// Package disk asks file systems what package os can't: for room, and whether two processes have the same file.
package disk

import (
	"fmt"
	"os"

	"github.com/matmul/matmul/internal/units"
)

// Reserve gives an empty file its size, and sets the room aside where the file system can. If there is too little, the error has the sizes.
func Reserve(file *os.File, size int64) error {
	free, known := freeBytes(file)
	if known && size > free {
		return fmt.Errorf("need %s of disk, %s free", units.Bytes(float64(size)), units.Bytes(float64(free)))
	}
	err := allocate(file, size)
	if err == nil {
		err = file.Truncate(size)
	}
	if failed, ok := err.(*os.PathError); ok { //nolint:errorlint // Truncate's own, which names a temporary file
		err = failed.Err
	}
	if err != nil {
		return fmt.Errorf("need %s of disk: %w", units.Bytes(float64(size)), err)
	}
	return nil
}

// Place tells a file from all others, also between hosts. The zero value is for a file of which that can't be told.
type Place struct {
	// System is a cluster's kind of file system, or else a running kernel and one of its devices.
	System string
	Inode  uint64
}

// Is reports whether both places are known, and the same.
func (p Place) Is(other Place) bool { return p == other && p != Place{} }

// Identity is a file's place and state. Files of equal identities have the same content, unless the place is unknown.
type Identity struct {
	Place
	// Changed is the time of the last change to the file or its attributes, which no user can set. Both times are in nanoseconds.
	Size, Modified, Changed int64
}

// Is reports whether both identities are known, and the same.
func (id Identity) Is(other Identity) bool { return id == other && id.Place.Is(other.Place) }
