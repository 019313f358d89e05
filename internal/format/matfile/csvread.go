package matfile

import (
	"context"

	"github.com/matmul/matmul/internal/format/csv"
	"github.com/matmul/matmul/internal/format/text"
	"github.com/matmul/matmul/matrix"
)

func openCsv(ctx context.Context, file *text.Text) (*File, error) {
	t, err := csv.Open(ctx, file, nil)
	if err != nil {
		return nil, err
	}
	f := &File{Rows: t.Rows, Cols: t.Width - t.Skipped, Type: matrix.F64, Notes: t.Notes}
	f.fill = func(ctx context.Context, data []byte, to matrix.Type) error {
		defer func() { f.Notes = t.Notes }()
		return t.Read(ctx, csv.NoLabel, &f.Lost, func() csv.Sink {
			d := NewDecoder(to, &f.Lost)
			return csv.Sink{Store: func(row *csv.Row) error {
				if bad, err := d.round(data, row.Index*f.Cols+row.From-t.Skipped, row.Values); err != nil {
					return t.At(text.Place{Line: row.Line, Column: row.From + bad + 1}, err)
				}
				return nil
			}}
		})
	}
	return f, checkSize(f.Rows, f.Cols)
}
