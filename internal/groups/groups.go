// Package groups gives a rank the communicators of a grid.
package groups

import (
	"context"
	"fmt"

	"github.com/matmul/matmul/collective"
	"github.com/matmul/matmul/internal/grid"
)

// Split returns a rank's group for each [grid.Name], in which its number is its [grid.Grid.Position].
// A group of one is nil, and a group of all ranks is comm itself. All ranks call it, and the groups are closed with comm.
func Split(ctx context.Context, comm *collective.Comm, g grid.Grid) (groups [3]*collective.Comm, err error) {
	if g.Ranks() != comm.Size() {
		return groups, fmt.Errorf("a %v grid needs %d ranks, but there are %d", g, g.Ranks(), comm.Size())
	}
	for _, name := range grid.Names {
		switch rank := comm.Rank(); g.Sharers(name) {
		case 1:
		case comm.Size():
			groups[name] = comm
		default:
			if groups[name], err = comm.Split(ctx, g.Member(name, rank, 0), g.Position(name, rank)); err != nil {
				return groups, err
			}
		}
	}
	return groups, nil
}
