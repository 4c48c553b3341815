package history

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
)

func TestALogKeepsItsHeadAndItsTail(t *testing.T) {
	printed := make([]byte, 3*spec.MaxLogBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(printed)
	for _, size := range []int{0, 10, headBytes, headBytes + 1, headBytes + tailBytes, headBytes + tailBytes + 1, len(printed)} {
		h, id := History{Root: t.TempDir()}, spec.AttemptID{Task: spec.TaskID{Kind: spec.KindMap}}
		log := h.Log("job", id)
		for chunk := range slices.Chunk(printed[:size], 100_003) {
			_, _ = log.Write(chunk)
		}
		log.Close()

		var kept bytes.Buffer
		if err := h.CopyLog(&kept, "job", id, 0); err != nil {
			t.Fatal(err)
		}
		whole := bytes.Equal(kept.Bytes(), printed[:size])
		if size <= headBytes+tailBytes && !whole {
			t.Errorf("of %d bytes, %d were kept, or others", size, kept.Len())
		}
		if size > headBytes+tailBytes && (kept.Len() > spec.MaxLogBytes || !bytes.HasPrefix(kept.Bytes(), printed[:headBytes]) ||
			!bytes.HasSuffix(kept.Bytes(), printed[size-tailBytes:size]) || !bytes.Contains(kept.Bytes(), []byte("the limit is 16MiB"))) {
			t.Errorf("of %d bytes, the %d that were kept are not the head, a note and the tail", size, kept.Len())
		}
	}
}
