package collective

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
)

// Split divides the ranks by color, and returns a communicator of those that share this rank's. They are numbered
// in the order of their keys, and of their ranks where keys are equal. All ranks call it, while no collective is in flight.
//
// The child uses the parent's transport, and is closed or aborted with the parent at the latest. One goroutine at a time may
// use the two. Errors name ranks by their numbers in the communicator that was joined.
func (c *Comm) Split(ctx context.Context, color, key int) (child *Comm, err error) {
	c.activity.calls.Add(1)
	err = c.wait("Split", func() error {
		child, err = c.split(ctx, color, key)
		return err
	})
	if err != nil {
		return nil, err
	}
	return child, nil
}

func (c *Comm) split(ctx context.Context, color, key int) (*Comm, error) {
	wishes, err := c.transport.exchange(ctx, binary.AppendVarint(binary.AppendVarint(nil, int64(color)), int64(key)))
	if err != nil {
		return nil, err
	}
	// The first rank of each process makes the groups for all of them.
	var groups []*Group
	seat := c.group.members[c.rank].seat
	if seat == 0 {
		if groups, err = c.group.split(ctx, wishes); err != nil {
			return nil, err
		}
	}
	made, err := c.group.children.wait(ctx, seat, groups)
	if err != nil {
		return nil, err
	}
	group, name := made[0][seat], c.group.name(c.rank)
	rank := slices.IndexFunc(group.members, func(m member) bool { return m.name == name })
	child, err := c.transport.split(ctx, group, rank)
	if err != nil {
		return nil, err
	}
	child.parent, child.activity = c, c.activity
	c.children = append(c.children, child)
	// No rank may begin a collective while a rank of another color still allocates.
	_, err = c.transport.exchange(ctx, nil)
	return child, err
}

// split returns the new group of each rank in this process, given every rank's color and key.
func (g *Group) split(ctx context.Context, wishes [][]byte) ([]*Group, error) {
	teams, err := g.teamsOf(wishes)
	if err != nil {
		return nil, err
	}
	groups := make([]*Group, g.here())
	// One MPI_Comm_split gives a process one communicator, so it takes several where a process has ranks of several colors.
	for _, round := range g.rounds(teams) {
		var group *Group
		color, key := -1, 0
		for at, team := range round {
			for _, rank := range team {
				if m := g.members[rank]; m.process == g.process {
					if group == nil {
						group = g.subgroup(team)
						color, key = at, group.process
					}
					groups[m.seat] = group
				}
			}
		}
		if g.mpi == nil {
			continue
		}
		world, err := g.mpi.Split(ctx, color, key)
		if err != nil {
			return nil, err
		}
		if group != nil {
			group.mpi = world
		}
	}
	return groups, nil
}

// teamsOf returns the ranks of each color, in their new order.
func (g *Group) teamsOf(wishes [][]byte) (teams [][]int, _ error) {
	type wish struct {
		color, key int64
		rank       int
	}
	sorted := make([]wish, len(wishes))
	for rank, message := range wishes {
		color, first := binary.Varint(message)
		key, second := binary.Varint(message[max(first, 0):])
		if first <= 0 || second <= 0 || first+second != len(message) {
			return nil, fmt.Errorf("rank %d made another call", g.name(rank))
		}
		sorted[rank] = wish{color, key, rank}
	}
	slices.SortStableFunc(sorted, func(a, b wish) int { return cmp.Or(cmp.Compare(a.color, b.color), cmp.Compare(a.key, b.key)) })
	for at, w := range sorted {
		if at == 0 || w.color != sorted[at-1].color {
			teams = append(teams, nil)
		}
		teams[len(teams)-1] = append(teams[len(teams)-1], w.rank)
	}
	return teams, nil
}

// rounds puts each team into the first round in which no other team has one of its processes.
func (g *Group) rounds(teams [][]int) (rounds [][][]int) {
	type booking struct{ round, process int }
	booked := map[booking]bool{}
	for _, team := range teams {
		round := 0
		for slices.ContainsFunc(team, func(rank int) bool { return booked[booking{round, g.members[rank].process}] }) {
			round++
		}
		for _, rank := range team {
			booked[booking{round, g.members[rank].process}] = true
		}
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[round] = append(rounds[round], team)
	}
	return rounds
}

// subgroup numbers a team's processes in the order of their first ranks. So if each has one rank, MPI's numbers are the ranks'.
func (g *Group) subgroup(team []int) *Group {
	processes, members := map[int]int{}, make([]member, len(team))
	for at, rank := range team {
		m := g.members[rank]
		if _, known := processes[m.process]; !known {
			processes[m.process] = len(processes)
		}
		members[at] = member{name: m.name, process: processes[m.process]}
	}
	return newGroup(members, processes[g.process])
}

// family returns c and all that was split from it, parents first.
func (c *Comm) family() []*Comm {
	all := []*Comm{c}
	for _, child := range c.children {
		all = append(all, child.family()...)
	}
	return all
}

// joined returns the communicator that c comes from, which may be c itself.
func (c *Comm) joined() *Comm {
	for c.parent != nil {
		c = c.parent
	}
	return c
}
