package table_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/jobs"
	"github.com/shuffled/shuffled/jobs/table"
)

// A maximum among the aggregates makes a map build a record for each row, so that query is a twin of the one without it.
func TestTotalsInPlaceAgreeWithRecords(t *testing.T) {
	random, text := rand.New(rand.NewPCG(5, 5)), []byte("k,word,price,odd,day\n")
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for i := range 3000 {
		odd := pick("", "7", "-2.50", "0.125")
		if i%400 < 3 {
			odd = pick("1e30", "999999999999999999", "0."+strings.Repeat("0", 30)+"1", "-9e18")
		}
		text = fmt.Appendf(text, "%s,%s,%s,%s,%s\n", pick("", "0", "-3", "12", "123456789012"), pick("", "a", strings.Repeat("long", 400)),
			pick("", "1.50", "-0.07", "123456.78"), odd, pick("1969-12-31", "2024-02-29"))
	}
	dir := t.TempDir()
	inCSV, inParquet := filepath.Join(dir, "in.csv"), filepath.Join(dir, "parquet")
	if err := os.WriteFile(inCSV, text, 0o600); err != nil {
		t.Fatal(err)
	}
	run := func(job func() (jobs.Job, error), args ...string) string {
		t.Helper()
		var printed strings.Builder
		made, err := job()
		if err == nil {
			err = jobs.RunTo(t.Context(), &printed, made, args...)
		}
		if err != nil {
			t.Fatal(err)
		}
		return printed.String()
	}
	run(func() (jobs.Job, error) {
		return table.New(table.Copy, table.Options{Types: []string{"k=int64", "price=decimal(12,2)", "odd=string", "day=date"}})
	}, "-i", inCSV, "-o", inParquet, "--output-format", "parquet")

	for _, input := range []string{inCSV, inParquet} {
		for _, options := range []table.Options{{By: []string{"k"}}, {By: []string{"word", "k"}}, {By: []string{"day", "price"}}, {By: []string{"k"}, Where: `word == "a"`}, {}} {
			group := func() (jobs.Job, error) { return table.New(table.Group, options) }
			options.Agg = []string{"count", "n=count:k", "p=sum:price", "m=mean:k", "o=sum:odd"}
			options.Select = append([]string{"count", "n", "p", "m", "o"}, options.By...)
			got := run(group, "-i", input)
			options.Agg = append(options.Agg, "max:k")
			if want := run(group, "-i", input); got != want || !strings.Contains(got, ".") {
				t.Errorf("%s by %q gives\n%.500s\nwant\n%.500s", input, options.By, got, want)
			}
		}
	}
}
