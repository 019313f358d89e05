package collective

import (
	"context"
	"fmt"
	"sync"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/binding/poll"
)

// mailboxes has one for each ordered pair of ranks in a process.
type mailboxes struct{ boxes sync.Map }

// envelope offers data to its receiver, who copies it and answers.
type envelope struct {
	data   gpu.Buffer
	ready  *gpu.Event
	copied chan *gpu.Event
}

func (m *mailboxes) box(from, to int) chan envelope {
	box, exists := m.boxes.Load([2]int{from, to})
	if !exists {
		box, _ = m.boxes.LoadOrStore([2]int{from, to}, make(chan envelope, 1))
	}
	return box.(chan envelope)
}

// sendRecv posts its envelope before it waits for anything, so a circle of ranks can't deadlock.
func (l *local) sendRecv(ctx context.Context, s *gpu.Stream, out gpu.Buffer, to int, in gpu.Buffer, from int) error {
	group := l.comm.group
	mailboxes, me := &group.mailboxes, l.comm.rank
	sent := envelope{data: out, ready: l.ready, copied: make(chan *gpu.Event, 1)}
	if out.Len() > 0 {
		s.Record(l.ready)
		if s.Err() != nil {
			return s.Err()
		}
		mailboxes.box(me, to) <- sent // empty, since the last envelope was answered
	}
	if in.Len() > 0 {
		got, err := poll.Receive(ctx, mailboxes.box(from, me))
		if err != nil {
			return err
		}
		if got.data.Len() != in.Len() {
			return fmt.Errorf("rank %d sent %d bytes, but rank %d expected %d", group.name(from), got.data.Len(), group.name(me), in.Len())
		}
		if l.received[from] == nil {
			if l.received[from], err = l.comm.device.NewEvent(); err != nil {
				return err
			}
		}
		s.Wait(got.ready)
		s.Copy(in, got.data)
		s.Record(l.received[from])
		if s.Err() != nil {
			return s.Err()
		}
		got.copied <- l.received[from]
	}
	if out.Len() > 0 {
		copied, err := poll.Receive(ctx, sent.copied)
		if err != nil {
			return err
		}
		s.Wait(copied)
	}
	return nil
}
