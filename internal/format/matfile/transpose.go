package matfile

import (
	"github.com/matmul/matmul/internal/host/mem"
)

// tileSize is the side of a square that is transposed within the cache.
const tileSize = 32

// transposes has, for each element size, a function that copies a height×width block, stored by columns, to rows that are stride apart.
var transposes = map[int]func(dst []byte, stride int, src []byte, height, width int){
	1: transpose[uint8], 2: transpose[uint16], 4: transpose[uint32], 8: transpose[uint64],
}

func transpose[T mem.Number](dst []byte, stride int, src []byte, height, width int) {
	to, from := mem.View[T](dst), mem.View[T](src)
	// Strides of a power of two share few cache sets, so each line of either
	// side is touched once, and the strided accesses go to the tile.
	var tile [tileSize][tileSize]T
	for top := 0; top < height; top += tileSize {
		for left := 0; left < width; left += tileSize {
			tall, wide := min(tileSize, height-top), min(tileSize, width-left)
			for j := range wide {
				for i, bits := range from[(left+j)*height+top:][:tall] {
					tile[i][j] = bits
				}
			}
			for i := range tall {
				copy(to[(top+i)*stride+left:], tile[i][:wide])
			}
		}
	}
}
