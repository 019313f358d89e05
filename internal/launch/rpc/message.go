package rpc

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"

	"github.com/matmul/matmul/internal/inputerr"
)

// message is a request or a reply as it travels: a header, and then a label and a value in gob's encoding.
type message []byte

// The offsets of the header's fields.
const (
	sizeAt     = 0
	callAt     = 8
	fromAt     = 16
	toAt       = 20
	isReplyAt  = 24
	headerSize = 25
)

// address says where a message goes, and which call it belongs to.
type address struct {
	call     uint64
	from, to int
	isReply  bool
}

// label comes before the value, and says what to do with it.
type label struct {
	Method           string
	Failed, BadInput bool
	Error            string
}

// boxed lets a value be a nil pointer, which gob refuses at the top.
type boxed[T any] struct{ Value T }

func encode[T any](a address, l label, value T) (message, error) {
	buffer := bytes.NewBuffer(make([]byte, headerSize))
	encoder := gob.NewEncoder(buffer)
	if err := errors.Join(encoder.Encode(l), encoder.Encode(boxed[T]{value})); err != nil {
		return nil, err
	}
	m := buffer.Bytes()
	binary.LittleEndian.PutUint64(m[sizeAt:], uint64(len(m)))
	binary.LittleEndian.PutUint64(m[callAt:], a.call)
	binary.LittleEndian.PutUint32(m[fromAt:], uint32(a.from))
	binary.LittleEndian.PutUint32(m[toAt:], uint32(a.to))
	if a.isReply {
		m[isReplyAt] = 1
	}
	return m, nil
}

func (m message) size() int     { return int(binary.LittleEndian.Uint64(m[sizeAt:])) }
func (m message) call() uint64  { return binary.LittleEndian.Uint64(m[callAt:]) }
func (m message) from() int     { return int(binary.LittleEndian.Uint32(m[fromAt:])) }
func (m message) to() int       { return int(binary.LittleEndian.Uint32(m[toAt:])) }
func (m message) isReply() bool { return m[isReplyAt] != 0 }

func (m message) replyAddress() address {
	return address{call: m.call(), from: m.to(), to: m.from(), isReply: true}
}

// open returns the label, and a decoder whose next item is the value. A reply's error is returned as it was given.
func (m message) open() (l label, _ *gob.Decoder, _ error) {
	decoder := gob.NewDecoder(bytes.NewReader(m[headerSize:]))
	switch err := decoder.Decode(&l); {
	case l.BadInput:
		return l, nil, inputerr.Mark(errors.New(l.Error))
	case l.Failed:
		return l, nil, errors.New(l.Error)
	default:
		return l, decoder, err
	}
}

func decode[T any](decoder *gob.Decoder) (T, error) {
	var box boxed[T]
	err := decoder.Decode(&box)
	return box.Value, err
}
