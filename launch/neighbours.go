package launch

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/matmul/matmul/internal/card"
	"github.com/matmul/matmul/internal/poll"
	"github.com/matmul/matmul/internal/units"
)

// neighboursShareGPUs finds out whether two processes of this host use one GPU,
// which NCCL must know before it can carry any message. Each lays a card with
// its GPUs' UUIDs in the temporary folder. Call leave once all have joined.
func (w *World) neighboursShareGPUs(ctx context.Context) (shared bool, leave func(), err error) {
	p := w.process
	path := func(localIndex int) string {
		return filepath.Join(os.TempDir(), fmt.Sprintf("matmul-%d-%08x-%d", os.Getuid(), crc32.ChecksumIEEE([]byte(p.Address)), localIndex))
	}
	var own []string
	for _, r := range w.ranks {
		own = append(own, r.Device().Info().UUID)
	}
	if leave, err = card.Lay(path(p.LocalIndex), strings.Join(own, " ")); err != nil {
		return false, nil, fmt.Errorf("telling this host's other processes which GPU this one uses: %w", err)
	}

	cards := map[int]string{}
	var missing []int
	ctx, cancel := context.WithTimeout(ctx, w.config.Timeout)
	defer cancel()
	err = poll.Until(ctx, func() (bool, error) {
		missing = nil
		for index := range p.LocalCount {
			if text, laid := card.Read(path(index)); laid {
				cards[index] = text
			} else if cards[index] == "" {
				missing = append(missing, index)
			}
		}
		return missing == nil, nil
	})
	if err != nil {
		leave()
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("timeout: %s of %s did not start within %v", units.Ranges("local rank", missing), hostname(), w.config.Timeout)
		}
		return false, nil, err
	}
	var uuids []string
	for _, text := range cards {
		uuids = append(uuids, strings.Fields(text)...)
	}
	slices.Sort(uuids)
	return len(uuids) > len(slices.Compact(uuids)), leave, nil
}
