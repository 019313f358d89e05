//go:build cgo && linux

package mpi

import "context"

func (w *world) Split(ctx context.Context, color, key int) (World, error) {
	l, err := w.split(ctx, color, key)
	if err != nil || color < 0 {
		return nil, err
	}
	child := &world{library: l}
	if child.rank, child.size, err = l.place(); err != nil {
		return nil, err
	}
	return child, nil
}
