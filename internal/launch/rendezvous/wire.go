package rendezvous

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// A connection starts with the admission, in which each end proves that it has the job's key:
//
//	process 0   the banner, a nonce
//	process i   i, a nonce, a proof
//	process 0   a proof
//
// Messages follow, each after its length. Numbers have 32 bits and are little-endian.
const (
	banner     = "matmul rendezvous 2\n"
	nonceSize  = 16
	maxMessage = 16 << 20
)

var errStranger = errors.New("the other end belongs to another job or program, or has another MATMUL_JOB_KEY")

// admit is process 0's part of the admission. It returns the other process's index.
func (j Job) admit(conn io.ReadWriter) (int, error) {
	challenge := nonce()
	if _, err := conn.Write(slices.Concat([]byte(banner), challenge)); err != nil {
		return 0, err
	}
	request, err := read(conn, 4+nonceSize+sha256.Size)
	if err != nil {
		return 0, err
	}
	claim, proof := request[:4+nonceSize], request[4+nonceSize:]
	index := int64(binary.LittleEndian.Uint32(claim))
	if !hmac.Equal(proof, j.prove("request", challenge, claim)) || index == 0 || index >= int64(j.Count) {
		return 0, errStranger
	}
	_, err = conn.Write(j.prove("welcome", challenge, claim))
	return int(index), err
}

// apply is any other process's part. It sends nothing before it has seen the banner.
func (j Job) apply(conn io.ReadWriter) error {
	greeting, err := read(conn, len(banner)+nonceSize)
	if err != nil {
		return err
	}
	challenge, ours := bytes.CutPrefix(greeting, []byte(banner))
	if !ours {
		return errStranger
	}
	claim := append(binary.LittleEndian.AppendUint32(nil, uint32(j.Index)), nonce()...)
	if _, err := conn.Write(slices.Concat(claim, j.prove("request", challenge, claim))); err != nil {
		return err
	}
	if proof, err := read(conn, sha256.Size); err != nil || !hmac.Equal(proof, j.prove("welcome", challenge, claim)) {
		return errStranger
	}
	return nil
}

// prove covers both nonces and the step, so that no proof is of use twice.
func (j Job) prove(step string, challenge, claim []byte) []byte {
	mac := hmac.New(sha256.New, fmt.Appendf(nil, "%d %s", j.Count, j.Key))
	mac.Write(slices.Concat([]byte(step), challenge, claim))
	return mac.Sum(nil)
}

func nonce() []byte {
	random := make([]byte, nonceSize)
	_, _ = rand.Read(random) // never fails
	return random
}

func encode(message []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(message))), message...)
}

// decode reads a message, and nothing beyond it.
func decode(r io.Reader) ([]byte, error) {
	header, err := read(r, 4)
	if err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint32(header)
	if size > maxMessage {
		return nil, fmt.Errorf("a message of %d bytes is too long", size)
	}
	return read(r, int(size))
}

func read(r io.Reader, size int) ([]byte, error) {
	data := make([]byte, size)
	_, err := io.ReadFull(r, data)
	return data, err
}
