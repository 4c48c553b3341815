package shuffle

import (
	"errors"
	"fmt"
	"io"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// A fetch is a POST to /v1/shuffle/{job}, whose body is a fetchRequest in JSON.
// The response holds a frame for each requested segment, in the same order:
//
//	found    [0] [the segment's index entry] [its stored bytes, from the requested offset]
//	refused  [1] [length: 1] [the reason, as text]
const (
	fetchPath = "/v1/shuffle/"
	// maxRequestSegments and maxRequestBytes limit the number of segments in a request, and the size of its body.
	maxRequestSegments = 128
	maxRequestBytes    = 64 << 10

	frameFound, frameRefused = 0, 1
	maxReason                = 255
	maxFrameHeader           = 2 + maxReason
)

type fetchRequest struct {
	Partition int              `json:"partition"`
	Segments  []segmentRequest `json:"segments"`
}

type segmentRequest struct {
	Attempt  string `json:"attempt"`
	IndexSum uint32 `json:"index_sum"`
	Offset   int64  `json:"offset,omitempty"`
}

func appendFound(dst []byte, segment run.Segment) []byte {
	return segment.Append(append(dst, frameFound))
}

func appendRefused(dst []byte, reason error) []byte {
	text := reason.Error()
	text = text[max(0, len(text)-maxReason):] // keep the end, since the cause follows any long path
	return append(append(dst, frameRefused, byte(len(text))), text...)
}

// errRefused marks a segment that its node cannot serve.
var errRefused = errors.New("the node cannot serve the map's output")

// readFrame reads a frame's header. The segment's bytes follow it in the response.
func readFrame(in io.Reader) (run.Segment, error) {
	var frame [maxFrameHeader]byte
	if _, err := io.ReadFull(in, frame[:2]); err != nil {
		return run.Segment{}, err
	}
	switch frame[0] {
	case frameFound:
		if _, err := io.ReadFull(in, frame[2:1+run.EntrySize]); err != nil {
			return run.Segment{}, err
		}
		return run.ParseSegment(frame[1:])
	case frameRefused:
		reason := frame[2:][:frame[1]]
		if _, err := io.ReadFull(in, reason); err != nil {
			return run.Segment{}, err
		}
		return run.Segment{}, fmt.Errorf("%w: %s", errRefused, reason)
	}
	return run.Segment{}, errors.New("the answer is not a shuffle's")
}
