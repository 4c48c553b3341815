package main

import (
	"errors"
	"os"
	"testing"
)

func TestThePlotShowsThePagesFigures(t *testing.T) {
	page, pageErr := os.ReadFile("../../../docs/internals/performance.md")
	plot, plotErr := os.ReadFile("../../../docs/images/speed.svg")
	if err := errors.Join(pageErr, plotErr); err != nil {
		t.Fatal(err)
	}
	if groups := read(string(page)); len(groups) == 0 || draw(groups) != string(plot) {
		t.Error("run: go run ./test/bench/plot <docs/internals/performance.md >docs/images/speed.svg")
	}
}
