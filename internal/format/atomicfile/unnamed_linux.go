package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// createUnnamed makes a file that is not at path until giveName puts it there. Not all file systems can.
func createUnnamed(path string, mode fs.FileMode) (*os.File, error) {
	folder, _ := filepath.Split(path)
	descriptor, err := unix.Open(folder+".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, uint32(mode))
	if err != nil {
		return nil, err
	}
	temp := os.NewFile(uintptr(descriptor), path)
	if _, err := os.Stat(procPath(temp)); err != nil {
		return nil, errors.Join(err, temp.Close())
	}
	return temp, nil
}

func giveName(temp *os.File) error {
	return unix.Linkat(unix.AT_FDCWD, procPath(temp), unix.AT_FDCWD, temp.Name(), unix.AT_SYMLINK_FOLLOW)
}

func procPath(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }
