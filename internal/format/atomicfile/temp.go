package atomicfile

import (
	"errors"
	"os"
	"sync"
)

// temps is the temporary files that exist.
var temps = struct {
	sync.Mutex
	files     map[*os.File]struct{}
	abandoned bool
}{files: map[*os.File]struct{}{}}

// openTemp keeps track of the file that open returns, whose name is the one to remove.
func openTemp(open func() (*os.File, error)) (*os.File, error) {
	temps.Lock()
	defer temps.Unlock()
	if temps.abandoned {
		return nil, errors.New("the program is exiting")
	}
	temp, err := open()
	if err == nil {
		temps.files[temp] = struct{}{}
	}
	return temp, err
}

func discard(temp *os.File) {
	remove(temp)
	temps.Lock()
	defer temps.Unlock()
	delete(temps.files, temp)
}

func remove(temp *os.File) {
	_ = temp.Close()
	_ = os.Remove(temp.Name())
}

// Abandon removes the temporary files of the writes under way, and fails those and all later ones.
// It is for a program that exits without waiting for them.
func Abandon() {
	temps.Lock()
	defer temps.Unlock()
	temps.abandoned = true
	for temp := range temps.files {
		remove(temp)
	}
}
