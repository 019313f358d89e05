//go:build !linux

package disk

import "os"

// Identify returns the zero value, since this system doesn't tell.
func Identify(*os.File) Identity { return Identity{} }

// ShareWrites does nothing. No file is shared where none can be identified.
func ShareWrites(*os.File) error { return nil }

func allocate(*os.File, int64) error { return nil }
