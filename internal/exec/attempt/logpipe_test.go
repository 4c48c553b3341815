package attempt

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestTheMarkEndsALogWhereverWritesAreCut(t *testing.T) {
	const mark, first, second = "\x00MARK", "one\x00MA\x00", "two\x00M"
	for size := 1; size < 20; size++ {
		var pipe LogPipe
		var logs [2]strings.Builder
		reached := pipe.Begin(&logs[0], mark)
		for chunk := range slices.Chunk([]byte(first+mark+second), size) {
			fmt.Fprintf(&pipe, "%s", chunk)
		}
		<-reached
		pipe.End()
		pipe.Begin(&logs[1], mark)
		pipe.End()
		if logs[0].String() != first || logs[1].String() != second {
			t.Errorf("in writes of %d bytes: %q and %q", size, logs[0].String(), logs[1].String())
		}
	}
}

func TestAnExcerptIsTheEndOfTheLogOrTheStartOfACrash(t *testing.T) {
	noise := strings.Repeat("noise\n", 100)
	for log, want := range map[string]string{
		"":                              "",
		noise + "last\n":                strings.Repeat("noise\n", excerptLines-1) + "last",
		noise + "panic: why\n" + noise:  "panic: why" + strings.Repeat("\nnoise", excerptLines-1),
		strings.Repeat("x", 1e5) + "\n": strings.Repeat("x", excerptBytes),
	} {
		if got := excerpt(log); got != want {
			t.Errorf("got %.200q, want %.200q", got, want)
		}
	}
}
