//go:build !linux && !darwin

package disk

import "os"

func freeBytes(*os.File) (free int64, known bool) { return 0, false }
