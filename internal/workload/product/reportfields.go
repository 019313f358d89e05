package product

import (
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/launch/trace"
	"github.com/matmul/matmul/internal/report"
	"github.com/matmul/matmul/internal/workload/placement"
)

// Report is a result as JSON has it, and the source of its document.
type Report struct {
	placement.Setup
	M     int    `json:"m"`
	N     int    `json:"n"`
	K     int    `json:"k"`
	DType string `json:"dtype"`
	// OType is the type of C.
	OType string `json:"otype"`
	// Scales has what the stored elements of A and of B were multiplied by, if they are fp8.
	Scales []float64 `json:"scales,omitempty"`
	// Repacked says that a step copied 8-bit matrices to suit a GPU, and FNUZ that it converted fp8 to that variant.
	Repacked bool   `json:"repacked"`
	FNUZ     bool   `json:"fnuz"`
	Math     string `json:"math"`
	// Grid has the parts into which m, n and k are cut.
	Grid    grid.Grid `json:"grid"`
	Sharded bool      `json:"sharded"`
	// TransA and TransB say that the file, or the generated matrix, holds the transpose.
	TransA bool `json:"trans_a"`
	TransB bool `json:"trans_b"`
	// Blocks is the number of blocks of C that were to be made one after another.
	Blocks int `json:"blocks"`
	// SplitShare is the part of a step's terms that were split into high and low parts.
	SplitShare float64 `json:"split_share"`
	// Moduli is the most that a modular product took, and Reproducible says that any back end, grid and memory limit give its bits.
	Moduli       int    `json:"moduli"`
	Reproducible bool   `json:"reproducible"`
	Seed         uint64 `json:"seed"`
	// A, B, Output and Trace are file names, where files were used.
	A      string `json:"a,omitempty"`
	B      string `json:"b,omitempty"`
	Output string `json:"output,omitempty"`
	Trace  string `json:"trace,omitempty"`

	Runs   int     `json:"runs"`
	TFLOPS float64 `json:"tflops"`
	MS     struct {
		TransferReport
		Compute    float64 `json:"compute"`
		Step       float64 `json:"step"`
		HostToHost float64 `json:"host_to_host"`
	} `json:"ms"`
	Bytes   TransferReport `json:"bytes"`
	GBPS    TransferReport `json:"gb_per_s"`
	StepsMS []float64      `json:"steps_ms"`
	// Messages is nil unless the product is sharded.
	Messages *MessageReport `json:"messages,omitempty"`
	// Overlap is false for the plain sequence, and Tiled true if the matrices did not fit the devices.
	Overlap     bool         `json:"overlap"`
	Tiled       bool         `json:"tiled"`
	DeviceBytes int64        `json:"device_bytes"`
	Panels      int          `json:"panels"`
	HostToHost  PassReport   `json:"host_to_host"`
	Ranks       []RankReport `json:"ranks"`
	Check       CheckReport  `json:"check"`
	// Finished is false if a count of -scale came to no result.
	Finished bool `json:"finished"`
	// Scale has a row for each count of -scale, ascending. The other fields are of the last, but Check covers all.
	Scale []ScaleRow   `json:"scale,omitempty"`
	Notes report.Notes `json:"notes"`

	problem   Problem
	computeMS []float64 // of the slowest rank, in each run
	spans     []trace.Span
	// unmade is the part of C that a wrong block kept from being made.
	unmade float64
}

// TransferReport has a figure for each transfer.
type TransferReport struct {
	Upload    float64 `json:"upload"`
	Broadcast float64 `json:"broadcast"`
	Gather    float64 `json:"gather"`
	Reduce    float64 `json:"reduce"`
	Download  float64 `json:"download"`
}

// MessageReport is what the ranks exchange in a sharded step.
type MessageReport struct {
	// FormulaBytes is what a rank has to receive.
	FormulaBytes float64 `json:"formula_bytes"`
	// TransferMS and HiddenMS are as in [Result.Messages].
	TransferMS float64 `json:"transfer_ms"`
	HiddenMS   float64 `json:"hidden_ms"`
}

// PassReport is the runs in which A and B start on the host and C ends there.
type PassReport struct {
	Math   string    `json:"math"`
	TFLOPS float64   `json:"tflops"`
	RunsMS []float64 `json:"runs_ms"`
	// TransferMS is for how long the last run uploaded or downloaded, and HiddenMS how much of that it multiplied too.
	TransferMS float64    `json:"transfer_ms"`
	HiddenMS   float64    `json:"hidden_ms"`
	Mapped     bool       `json:"mapped"`
	Tiles      TileReport `json:"tiles"`
}

// TileReport is how a product was cut.
type TileReport struct {
	FirstRows int `json:"first_rows"`
	Rows      int `json:"rows"`
	Cols      int `json:"cols"`
	Depth     int `json:"depth"`
	Pieces    int `json:"pieces"`
}

// RankReport is a rank's part of a product: some rows and columns of C, and some of the terms of their sums.
type RankReport struct {
	placement.Place
	Rows      int     `json:"rows"`
	FirstRow  int     `json:"first_row"`
	Cols      int     `json:"cols"`
	FirstCol  int     `json:"first_col"`
	Terms     int     `json:"terms"`
	FirstTerm int     `json:"first_term"`
	ComputeMS float64 `json:"compute_ms"`
	// ReceivedBytes is what came from other ranks in one step.
	ReceivedBytes int64 `json:"received_bytes"`
}

func (r RankReport) multiplies() bool { return min(r.Rows, r.Cols, r.Terms) > 0 }

// CheckReport is what the check found.
type CheckReport struct {
	Mode string `json:"mode"`
	// Passed is nil if nothing was checked, and false without a fault if -scale did not finish or Missed is set.
	Passed   *bool         `json:"passed"`
	BadRanks []int         `json:"bad_ranks"`
	Faults   []FaultReport `json:"faults"`
	Spots    int           `json:"spots"`
	// Error is nil if no sample is finite and nonzero.
	Error     *float64 `json:"relative_error"`
	Unchecked int      `json:"unchecked"`
	// Overflowed counts the elements that are rightly Inf or NaN, though their operands are finite. In int32 it counts those that
	// it found, which is at least one in each row that has any.
	Overflowed int `json:"overflowed"`
	// Missed says that a full check found nothing wrong with a product that -inject had corrupted.
	Missed bool `json:"missed_injected_fault"`
}

// FaultReport is something wrong that one rank computed or holds.
type FaultReport struct {
	Rank int `json:"rank"`
	// Rows has the first and the last of each run of wrong rows.
	Rows   [][2]int `json:"rows"`
	Detail string   `json:"detail"`

	rowsText string
}

// RowsText returns the wrong rows as a text such as "rows 0–3".
func (f FaultReport) RowsText() string { return f.rowsText }
