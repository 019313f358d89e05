// Package frame puts a header with checksums before a host message, since it crosses GPUs and links that may be under test.
package frame

import (
	"encoding/binary"
	"hash/crc32"
)

// Header is the size of the header. It has the length of the data, the checksum of that length, and the checksum of the data.
const Header = 12

// Seal writes the header for the data that follow it in f.
func Seal(f []byte) {
	binary.LittleEndian.PutUint32(f, uint32(len(f)-Header))
	binary.LittleEndian.PutUint32(f[4:], crc32.ChecksumIEEE(f[:4]))
	binary.LittleEndian.PutUint32(f[8:], crc32.ChecksumIEEE(f[Header:]))
}

// Size returns the size, with its header, of the frame that f starts with.
func Size(f []byte) int { return Header + int(binary.LittleEndian.Uint32(f)) }

// Intact reports whether the length is as it was sealed, and the data too if f has all of them.
func Intact(f []byte) bool {
	return matches(f[:4], f[4:]) && (len(f) < Size(f) || matches(f[Header:Size(f)], f[8:]))
}

func matches(data, checksum []byte) bool {
	return crc32.ChecksumIEEE(data) == binary.LittleEndian.Uint32(checksum)
}
