package product

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"slices"

	"github.com/matmul/matmul/internal/grid"
)

const digestSize = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// band is some rows of one part of M. Each part of N within it has a digest.
type band struct {
	part int
	rows grid.Span
}

// bands yields them so high that there is about one digest for each row, or for each page.
func (r *run) bands() iter.Seq[band] {
	return func(yield func(band) bool) {
		height := max(4096/r.bytes(1, r.N), 1) * r.Layout.Grid[grid.N]
		for part := range r.Layout.Grid[grid.M] {
			rows := r.Layout.Part(grid.M, part)
			for from := rows.From; from < rows.To; from += height {
				if !yield(band{part, grid.UpTo(height).Plus(from).Within(rows)}) {
					return
				}
			}
		}
	}
}

// digestC shares the CRCs of every rank's copy of C. Rank 0 digests
// the copy on the host, which is the one that the check reads.
func (w *worker) digestC(ctx context.Context) error {
	if w.Check != CheckFull || w.comm.Size() == 1 || w.Sharded {
		return nil
	}
	var digests, fetched []byte
	if w.leads() {
		fetched = w.C.Data
	}
	read, sums := 0, make([]uint32, w.Layout.Grid[grid.N])
	for b := range w.bands() {
		clear(sums)
		for segment := range b.rows.Len() * len(sums) {
			row, part := b.rows.From+segment/len(sums), segment%len(sums)
			for end := w.bytes(row, w.N) + w.bytes(1, w.Layout.Part(grid.N, part).To); read < end; {
				if len(fetched) == 0 {
					staged := w.staging.Slice(0, min(len(w.staging.Bytes()), w.resident[grid.C].Len()-read))
					fetched = staged.Bytes()
					w.rank.Transfer().Download(staged, w.resident[grid.C].Slice(read, read+len(fetched)))
					if err := w.rank.Transfer().Sync(ctx); err != nil {
						return err
					}
				}
				size := min(len(fetched), end-read)
				sums[part], fetched, read = crc32.Update(sums[part], castagnoli, fetched[:size]), fetched[size:], read+size
			}
		}
		for _, sum := range sums {
			digests = binary.LittleEndian.AppendUint32(digests, sum)
		}
	}
	all, err := w.comm.Exchange(ctx, digests)
	if w.leads() {
		w.checks.digests = all
	}
	return err
}

// mismatch is the rows in which a rank's copy differs from those of the ranks that computed them.
type mismatch struct{ Rows, Owners []int }

// compareCopies returns a mismatch for each rank; most are empty.
func (r *run) compareCopies() []mismatch {
	mismatches, g := make([]mismatch, len(r.checks.digests)), r.Layout.Grid
	if len(mismatches) == 0 {
		return nil
	}
	digests, at := make([]uint32, len(mismatches)), 0
	for b := range r.bands() {
		for part := range g[grid.N] {
			for rank, all := range r.checks.digests {
				digests[rank] = binary.LittleEndian.Uint32(all[at:])
			}
			at += digestSize
			owners := grid.UpTo(g[grid.K]).Plus((b.part*g[grid.N] + part) * g[grid.K])
			original := originalOf(digests, owners)
			for rank, digest := range digests {
				if digest != original {
					mismatches[rank].add(b.rows, owners)
				}
			}
		}
	}
	return mismatches
}

// originalOf returns that digest of the ranks that computed a block which most ranks have.
func originalOf(digests []uint32, owners grid.Span) (original uint32) {
	most := 0
	for _, candidate := range slices.Compact(slices.Clone(digests[owners.From:owners.To])) {
		count := 0
		for _, digest := range digests {
			if digest == candidate {
				count++
			}
		}
		if count > most {
			original, most = candidate, count
		}
	}
	return original
}

// add keeps both lists ascending.
func (m *mismatch) add(rows, owners grid.Span) {
	insert := func(list []int, more grid.Span) []int {
		for value := more.From; value < more.To; value++ {
			if at, found := slices.BinarySearch(list, value); !found {
				list = slices.Insert(list, at, value)
			}
		}
		return list
	}
	m.Rows, m.Owners = insert(m.Rows, rows), insert(m.Owners, owners)
}
