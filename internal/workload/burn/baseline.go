package burn

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/matmul/matmul/internal/device/inventory"
	"github.com/matmul/matmul/internal/inputerr"
	"github.com/matmul/matmul/internal/report/saved"
	"github.com/matmul/matmul/internal/units"
	"github.com/matmul/matmul/internal/workload/bandwidth"
	"github.com/matmul/matmul/internal/workload/placement"
	"github.com/matmul/matmul/internal/workload/stats"
)

// Baseline is an earlier burn that passed, against which another is judged.
type Baseline struct {
	file string
	// tolerance is the share by which a figure may fall short.
	tolerance float64
	past      *Report
}

// ReadBaseline reads a burn's JSON, of this release or any earlier one. Its errors are input errors.
func ReadBaseline(ctx context.Context, path string, tolerance float64) (*Baseline, error) {
	object, err := saved.Read(ctx, path, new(bytes.Buffer))
	if err != nil {
		return nil, inputerr.Newf("-baseline %w", err)
	}
	past, err := decodeBaseline(object)
	if err != nil {
		return nil, inputerr.Newf("-baseline %s: %w", path, err)
	}
	return &Baseline{path, tolerance, past}, nil
}

func decodeBaseline(object json.RawMessage) (*Report, error) {
	past := new(Report)
	switch err := json.Unmarshal(object, past); {
	case err != nil:
		return nil, fmt.Errorf("it is not what matmul burn -json prints: %w", err)
	case len(past.Units) == 0 || len(past.Ranks) == 0:
		return nil, errors.New("it has no result of a burn")
	case !past.Passed || !past.Finished:
		return nil, errors.New("that burn did not pass, so its rates are no standard")
	}
	isRank := func(rank int) bool { return rank >= 0 && rank < len(past.Ranks) }
	for number, rank := range past.Ranks {
		if len(rank.Rates) != len(past.Units) || slices.ContainsFunc(rank.Rates, func(r RateReport) bool { return r.TFLOPS <= 0 }) {
			return nil, fmt.Errorf("rank %d lacks a rate", number)
		}
	}
	if slices.ContainsFunc(past.Links, func(l bandwidth.LinkReport) bool { return !isRank(l.From) || !isRank(l.To) || l.GBPS <= 0 }) ||
		slices.ContainsFunc(past.HostLinks, func(l bandwidth.HostLinkReport) bool {
			return !isRank(l.Rank) || min(l.Upload.GBPS, l.Download.GBPS) <= 0
		}) {
		return nil, errors.New("a link lacks its rank or its rate")
	}
	return past, nil
}

// deviceKind is shared by ranks that should be equally fast.
type deviceKind struct {
	model                string
	cores                int
	virtual, partitioned bool
}

func kindOfDevice(p placement.Place) deviceKind {
	return deviceKind{p.Device, p.Cores, p.Virtual, p.Partitioned}
}

func (k deviceKind) String() string {
	switch {
	case k.partitioned:
		return fmt.Sprintf("partitions of %s with %d cores", k.model, k.cores)
	case k.virtual:
		return fmt.Sprintf("a shared %s with %d cores", k.model, k.cores)
	}
	return fmt.Sprintf("%s with %d cores", k.model, k.cores)
}

// identity tells a device from all others, also in another job.
func identity(p placement.Place) string {
	return fmt.Sprintf("%q %q %q", p.Host, p.UUID, p.PCIAddress)
}

// summarise makes one figure of those that have the same key.
func summarise[Key comparable](figures map[Key][]float64, summary func([]float64) float64) map[Key]float64 {
	one := map[Key]float64{}
	for key, those := range figures {
		one[key] = summary(those)
	}
	return one
}

// expect returns what the baseline expects of a job. It refuses a job none of whose rates it can judge.
func (b *Baseline) expect(places []placement.Place, all []UnitReport, comm string, r routes) (*expectation, error) {
	e := &expectation{Tolerance: b.tolerance, Rates: b.rates(places, all), Links: b.links(places, comm, r), HostLinks: b.hostLinks(places)}
	if slices.Max(slices.Concat(e.Rates...)) > 0 {
		return e, nil
	}
	describe := func(places []placement.Place, all []UnitReport) string {
		return units.Names(stats.Column(all, UnitReport.String)) + " on " +
			units.Names(stats.Column(places, func(p placement.Place) string { return kindOfDevice(p).String() }))
	}
	return nil, inputerr.Newf("-baseline %s has no rate to compare with: it has %s, and this burn has %s",
		b.file, describe(placement.NewRanks(b.past.Setup, b.past.Ranks).Places, b.past.Units), describe(places, all))
}

// rates holds a device to its own past, or else to the median of its kind. Good GPUs differ by as much as the usual
// tolerance, so the median alone would fail some against the very burn that they passed.
func (b *Baseline) rates(places []placement.Place, all []UnitReport) (byRank [][]float64) {
	type key struct {
		deviceKind
		UnitReport
		device string // empty for any
	}
	figures := map[key][]float64{}
	for _, rank := range b.past.Ranks {
		for unit, rate := range rank.Rates {
			for _, device := range []string{identity(rank.Place), ""} {
				k := key{kindOfDevice(rank.Place), b.past.Units[unit], device}
				figures[k] = append(figures[k], rate.TFLOPS)
			}
		}
	}
	past := summarise(figures, stats.Median)
	for _, p := range places {
		byRank = append(byRank, stats.Column(all, func(u UnitReport) float64 {
			return cmp.Or(past[key{kindOfDevice(p), u, identity(p)}], past[key{kindOfDevice(p), u, ""}])
		}))
	}
	return byRank
}

// links holds a link to its own past, even if its route has changed. Without one it takes the slowest of its kind, since
// good links differ by the switches and sockets that they cross.
func (b *Baseline) links(places []placement.Place, comm string, r routes) [][]float64 {
	type kind struct {
		from, to     deviceKind
		comm         string
		betweenHosts bool
	}
	type key struct {
		kind
		// Either the two devices or the route are set. The first release recorded no route.
		devices [2]string
		route   inventory.Text
	}
	figures := map[key][]float64{}
	ids := stats.Column(b.past.Ranks, func(rank RankReport) string { return identity(rank.Place) })
	for _, l := range b.past.Links {
		if from, to := b.past.Ranks[l.From].Place, b.past.Ranks[l.To].Place; ids[l.From] != ids[l.To] {
			k := kind{kindOfDevice(from), kindOfDevice(to), b.past.Comm, from.Host != to.Host}
			own, alike := key{kind: k, devices: [2]string{ids[l.From], ids[l.To]}}, key{kind: k, route: l.Route}
			figures[own], figures[alike] = append(figures[own], l.GBPS), append(figures[alike], l.GBPS)
		}
	}
	past := summarise(figures, slices.Min[[]float64])
	ids = stats.Column(places, identity)
	return stats.Column(places, func(from placement.Place) []float64 {
		return stats.Column(places, func(to placement.Place) float64 {
			k, route := kind{kindOfDevice(from), kindOfDevice(to), comm, from.Host != to.Host}, r.of(bandwidth.Pair{From: from.Rank, To: to.Rank})
			if route == sameDevice {
				return 0
			}
			return cmp.Or(past[key{kind: k, devices: [2]string{ids[from.Rank], ids[to.Rank]}}], past[key{kind: k, route: route}], past[key{kind: k}])
		})
	})
}

// hostLinks goes by the same rule as links.
func (b *Baseline) hostLinks(places []placement.Place) []hostRates {
	type key struct{ model, device string }
	past := map[key]hostRates{}
	for _, l := range b.past.HostLinks {
		p, rates := b.past.Ranks[l.Rank].Place, hostRates{l.Upload.GBPS, l.Download.GBPS}
		for _, k := range []key{{p.Device, identity(p)}, {p.Device, ""}} {
			lowest := cmp.Or(past[k], rates)
			past[k] = hostRates{min(lowest.Upload, rates.Upload), min(lowest.Download, rates.Download)}
		}
	}
	return stats.Column(places, func(p placement.Place) hostRates {
		return cmp.Or(past[key{p.Device, identity(p)}], past[key{p.Device, ""}])
	})
}
