package shuffle

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// A fetch is a POST to /v1/shuffle/{job}. Its body names the segments, and the response holds a frame for each, in the same order:
//
//	request  [partition: 4] [offset in the first segment: 8] [a segment] …
//	segment  [the output's IndexSum: 4] [length: 1] [the attempt's name]
//	found    [0, or 2 if it comes from a bundle] [the segment's index entry] [its stored bytes, from the requested offset]
//	refused  [1] [length: 1] [the reason, as text]
const (
	fetchPath = "/v1/shuffle/"
	// maxRequestSegments and maxRequestBytes limit the number of segments in a request, and the size of its body.
	maxRequestSegments = 1024
	maxRequestBytes    = requestHead + 64<<10

	requestHead, segmentHead = 12, 5

	frameFound, frameRefused, frameBundled = 0, 1, 2
	maxReason                              = 255
	maxFrameHeader                         = 2 + maxReason
)

// A fetchRequest is a request whose form has been checked. Its segments stay packed.
type fetchRequest struct {
	partition int
	offset    int64
	packed    string
}

type segmentRequest struct {
	attempt  string
	indexSum uint32
	offset   int64
}

func appendRequestHead(dst []byte, partition int, offset int64) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint32(dst, uint32(partition)), uint64(offset))
}

func appendSegmentRequest(dst []byte, attempt string, indexSum uint32) []byte {
	return append(append(binary.LittleEndian.AppendUint32(dst, indexSum), byte(len(attempt))), attempt...)
}

func parseRequest(body []byte) (fetchRequest, error) {
	count, end := 0, requestHead
	for ; end+segmentHead <= len(body); count++ {
		end += segmentHead + int(body[end+segmentHead-1])
	}
	switch {
	case end != len(body):
		return fetchRequest{}, errors.New("it is cut off")
	case count > maxRequestSegments:
		return fetchRequest{}, fmt.Errorf("%d segments are over the limit of %d", count, maxRequestSegments)
	}
	return fetchRequest{int(int32(binary.LittleEndian.Uint32(body))), int64(binary.LittleEndian.Uint64(body[4:])), string(body[requestHead:])}, nil
}

// segments yields the requested segments.
func (r fetchRequest) segments(yield func(segmentRequest) bool) {
	for rest, offset := r.packed, r.offset; rest != ""; offset = 0 {
		end := segmentHead + int(rest[segmentHead-1])
		if !yield(segmentRequest{rest[segmentHead:end], binary.LittleEndian.Uint32([]byte(rest[:4])), offset}) {
			return
		}
		rest = rest[end:]
	}
}

// A frame is the header of a segment that was found.
type frame struct {
	segment run.Segment
	bundled bool
}

func (f frame) append(dst []byte) []byte {
	if f.bundled {
		return f.segment.Append(append(dst, frameBundled))
	}
	return f.segment.Append(append(dst, frameFound))
}

func appendRefused(dst []byte, reason error) []byte {
	text := reason.Error()
	text = text[max(0, len(text)-maxReason):] // keep the end, since the cause follows any long path
	return append(append(dst, frameRefused, byte(len(text))), text...)
}

// errRefused marks a segment that its node cannot serve.
var errRefused = errors.New("the node cannot serve the map's output")

// readFrame reads a frame's header. The segment's bytes follow it in the response.
func readFrame(in *bufio.Reader) (frame, error) {
	header, err := in.Peek(2)
	if err != nil {
		return frame{}, err
	}
	kind, length := header[0], 1+run.EntrySize
	if kind == frameRefused {
		length = 2 + int(header[1])
	} else if kind != frameFound && kind != frameBundled {
		return frame{}, errors.New("the answer is not a shuffle's")
	}
	if header, err = in.Peek(length); err != nil {
		return frame{}, err
	}
	_, _ = in.Discard(length) // These bytes are buffered, and stay valid.
	if kind == frameRefused {
		return frame{}, fmt.Errorf("%w: %s", errRefused, header[2:])
	}
	segment, err := run.ParseSegment(header[1:])
	return frame{segment, kind == frameBundled}, err
}
