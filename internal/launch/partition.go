package launch

import (
	"slices"

	"github.com/matmul/matmul/internal/device/kernel"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/internal/launch/env"
)

// partitionOf returns the part of its device that one of this process's ranks gets.
func (w *World) partitionOf(local int) kernel.Partition {
	if !w.config.Partition {
		return kernel.Whole()
	}
	devices, ranks := w.backend.Count(), max(w.config.Ranks, w.config.PartitionRanks)
	return kernel.Partition{Index: local / devices, Count: intmath.CeilDiv(ranks-local%devices, devices)}
}

// WidenQueues raises CUDA's hardware queues for each GPU from 8 to 32. Two partitions whose streams share a queue
// run one after the other, which doubles a step's time. Call it before the driver starts, which MPI may do.
func WidenQueues() { env.Default("CUDA_DEVICE_MAX_CONNECTIONS", "32") }

// checkPartitions refuses processes that share a device, since their partitions would overlap.
func (w *World) checkPartitions() error {
	if !w.config.Partition {
		return nil
	}
	first := map[string]Place{}
	for _, place := range w.places {
		other, seen := first[place.DeviceID()]
		if !seen {
			first[place.DeviceID()] = place
		} else if other.Process != place.Process {
			return inputerr.Newf("-partition divides a device only among the ranks of one process, but ranks %d and %d share one from two; "+
				"start one process with -gpus N, or show each process only GPUs of its own", other.Rank, place.Rank)
		}
	}
	return nil
}

// partitioned reports whether any rank has only a part of its device. Before the handshake
// it knows only this process's ranks, of which the first has the smallest part.
func (w *World) partitioned() bool {
	return w.ranks[0].partitioned() || slices.ContainsFunc(w.places, func(p Place) bool { return p.Partitioned })
}

func (r *Rank) partitioned() bool { return r.part != kernel.Whole() }
