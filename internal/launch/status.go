package launch

import (
	"errors"

	"github.com/matmul/matmul/internal/inputerr"
)

// status is what a process tells the others in each round of [Rank.Serve]. It takes two bytes, and the text of an error.
type status struct {
	// done says that the work has ended, with err.
	done bool
	err  error
	// busy and firstOpen are the state of the process's router.
	busy      bool
	firstOpen int
}

// The bits of a status's first byte.
const (
	doneBit = 1 << iota
	busyBit
	failedBit
	badInputBit
)

func (s status) encode() []byte {
	message := []byte{0, byte(s.firstOpen)}
	for at, set := range []bool{s.done, s.busy, s.err != nil, inputerr.Is(s.err)} {
		if set {
			message[0] |= 1 << at
		}
	}
	if s.err != nil {
		return append(message, s.err.Error()...)
	}
	return message
}

func decodeStatus(message []byte) (status, error) {
	if len(message) < 2 {
		return status{}, errors.New("the ranks are out of step: one makes other calls")
	}
	s := status{done: message[0]&doneBit != 0, busy: message[0]&busyBit != 0, firstOpen: int(message[1])}
	if message[0]&failedBit != 0 {
		s.err = errors.New(string(message[2:]))
	}
	if message[0]&badInputBit != 0 {
		s.err = inputerr.Mark(s.err)
	}
	return s, nil
}
