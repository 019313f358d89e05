package report

import (
	"errors"
	"go/build"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/matmul/matmul/internal/report/chart"
)

func TestAShellReadsTheCommandLineBack(t *testing.T) {
	for arg, want := range map[string]string{
		"-n=8": "-n=8", "": "''", `it's \n`: `'it'\''s \n'`, "\ufffd": "'\ufffd'", "a\xff\n\x1b'\\": `$'a\xff\n\x1b\'\\'`,
	} {
		if got := shellWord(arg); got != want {
			t.Errorf("%q: got %s, want %s", arg, got, want)
		}
	}
}

func TestTheDocumentKnowsNoWorkload(t *testing.T) {
	allowed := []string{"internal/units", "internal/intmath", "internal/report/chart"}
	for _, folder := range []string{".", "chart"} {
		pkg, err := build.ImportDir(folder, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range pkg.Imports {
			if _, own, found := strings.Cut(path, "/matmul/"); found && !slices.Contains(allowed, own) {
				t.Errorf("package %s imports %s", pkg.Name, path)
			}
		}
	}
}

func written(t *testing.T, doc *Document) (text, page string) {
	t.Helper()
	var terminal, html strings.Builder
	if err := errors.Join(doc.WriteText(&terminal), doc.WriteHTML(&html, Origin{Command: []string{doc.Title}, Version: doc.Title})); err != nil {
		t.Fatal(err)
	}
	return terminal.String(), html.String()
}

func TestEachPartGoesWhereItShould(t *testing.T) {
	doc := new(Document)
	first, second := doc.Section("First"), doc.Section("Second")
	doc.Section("Empty").Fact("blank", "")
	second.Fact("b", "in both")
	first.Fact("a", "in both too")
	first.Text().Fact("c", "only in text")
	first.Page().Fact("d", "only on the page")
	text, page := written(t, doc)
	if want := "b          in both\na          in both too\nc          only in text\n"; text != want {
		t.Errorf("got %q, want %q", text, want)
	}
	inOrder := regexp.MustCompile(`(?s)First.*in both too.*only on the page.*Second.*in both<`)
	if !inOrder.MatchString(page) || strings.Contains(page, "only in text") || strings.Contains(page, "Empty") {
		t.Error(page)
	}
}

func TestEveryStringStaysText(t *testing.T) {
	const s = "<img>\x1b"
	doc := &Document{Title: s, Subject: s, Notes: Notes{s}}
	doc.Verdict = Verdict{Outcome: Failed, Reason: s, Caveat: s, Remark: s, Faults: []Fault{{s, s, s, "", s}}}
	part := doc.Section(s)
	part.Fact("label", s)
	part.Page().Fact(s, s)
	part.Table(Table{Head: []string{s}, Rows: [][]string{{s}}, TextColumns: 1})
	part.Table(Square(s, s, 1, map[[2]int]string{{}: s}))
	part.Figures(Figure{s, s, s})
	part.Chart(s, s, chart.Bars{})
	doc.PlaceVerdict("check")
	doc.PlaceNotes()
	text, page := written(t, doc)
	if strings.Contains(text+page, "\x1b") || strings.Contains(page, "<img") || !strings.Contains(page, `&lt;img&gt;\x1b`) {
		t.Errorf("%q\n%s", text, page)
	}
}
