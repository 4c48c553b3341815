package store

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// The constants of HDFS's data transfer protocol.
const (
	transferVersion = 28
	opWriteBlock    = 80
	stageCreate     = 6 // PIPELINE_SETUP_CREATE
	checksumCRC32C  = 2
	statusSuccess   = 0
	heartbeatSeqno  = -1

	// checksumBytes is how much data one checksum covers. Only a block's last data may fill less.
	checksumBytes = 512
	packetBytes   = 64 << 10
	// heartbeatInterval is half of the time after which a data node drops a silent writer.
	heartbeatInterval = 30 * time.Second
)

// A dataNodeError is a failure of one data node of a pipeline.
type dataNodeError struct {
	node message // a DatanodeInfoProto
	err  error
}

func (e *dataNodeError) Error() string {
	return fmt.Sprintf("the data node %s failed: %v", dataNodeAddr(e.node, "ipAddr"), e.err)
}

func dataNodeAddr(node message, hostField protoreflect.Name) string {
	id := node.child("id")
	return net.JoinHostPort(id.get(hostField).String(), strconv.FormatUint(id.get("xferPort").Uint(), 10))
}

// A pipeline sends one block to the first of its data nodes, which passes it on to the others. A packet is:
//
//	4 bytes   the length of this field, the checksums and the data
//	2 bytes   the length of the header
//	header    a PacketHeaderProto
//	4 bytes   for each checksumBytes of data, their CRC-32C
//	data
type pipeline struct {
	block message // an ExtendedBlockProto
	nodes []message
	conn  net.Conn

	// stop closes the connection, which ends the goroutines.
	stop       context.CancelFunc
	goroutines sync.WaitGroup
	// acked is closed once the last packet is acknowledged, or ackErr is set.
	acked     chan struct{}
	ackErr    error
	lastSeqno atomic.Int64

	seqno, sent int64
	sending     sync.Mutex
	packet      []byte
}

// openPipeline connects the data nodes of located, which is a LocatedBlockProto.
func openPipeline(ctx context.Context, client *hdfs.Client, located message, hostField protoreflect.Name) (*pipeline, error) {
	ctx, stop := context.WithCancel(ctx)
	p := &pipeline{block: located.child("b"), nodes: located.children("locs"), stop: stop, acked: make(chan struct{})}
	dial, err := protectedDial(client, dialUntilDone, located)
	if err != nil {
		stop()
		return nil, err
	}
	if p.conn, err = dial(ctx, "tcp", dataNodeAddr(p.nodes[0], hostField)); err != nil {
		stop()
		return nil, &dataNodeError{p.nodes[0], err}
	}
	replies := bufio.NewReader(p.conn)
	if err := p.begin(client.Name(), located.get("blockToken"), replies); err != nil {
		stop()
		return nil, err
	}
	p.goroutines.Go(func() {
		p.ackErr = p.readAcks(replies)
		close(p.acked)
		stop()
	})
	p.goroutines.Go(func() { p.sendHeartbeats(ctx) })
	return p, nil
}

func (p *pipeline) begin(clientName string, token protoreflect.Value, replies *bufio.Reader) error {
	zero := protoreflect.ValueOfUint64(0)
	op := newMessage("OpWriteBlockProto", messageFields{
		"header": newMessage("ClientOperationHeaderProto", messageFields{
			"baseHeader": newMessage("BaseHeaderProto", messageFields{"block": p.block.value(), "token": token}).value(),
			"clientName": protoreflect.ValueOfString(clientName),
		}).value(),
		"stage":        protoreflect.ValueOfEnum(stageCreate),
		"pipelineSize": protoreflect.ValueOfUint32(uint32(len(p.nodes))),
		"minBytesRcvd": zero, "maxBytesRcvd": zero, "latestGenerationStamp": zero,
		"requestedChecksum": newMessage("ChecksumProto", messageFields{
			"type": protoreflect.ValueOfEnum(checksumCRC32C), "bytesPerChecksum": protoreflect.ValueOfUint32(checksumBytes),
		}).value(),
	})
	op.add("targets", p.nodes[1:]...)
	request, reply := bytes.NewBuffer([]byte{0, transferVersion, opWriteBlock}), newMessage("BlockOpResponseProto", nil)
	_, err := protodelim.MarshalTo(request, op.Interface())
	if err == nil {
		_, err = p.conn.Write(request.Bytes())
	}
	if err == nil {
		err = protodelim.UnmarshalFrom(replies, reply.Interface())
	}
	if status := reply.get("status").Enum(); err == nil && status != statusSuccess {
		err = fmt.Errorf("it refused the block with status %d %s", status, reply.get("message").String())
	}
	if err == nil {
		return nil
	}
	bad := slices.IndexFunc(p.nodes, func(node message) bool { return dataNodeAddr(node, "ipAddr") == reply.get("firstBadLink").String() })
	return &dataNodeError{p.nodes[max(0, bad)], err}
}

// readAcks returns when all data nodes have acknowledged the last packet, or one has failed.
func (p *pipeline) readAcks(replies *bufio.Reader) error {
	ack := newMessage("PipelineAckProto", nil)
	for {
		if err := protodelim.UnmarshalFrom(replies, ack.Interface()); err != nil {
			return &dataNodeError{p.nodes[0], err}
		}
		statuses := ack.get("reply").List()
		for i := range min(statuses.Len(), len(p.nodes)) {
			if status := statuses.Get(i).Enum(); status != statusSuccess {
				return &dataNodeError{p.nodes[i], fmt.Errorf("it answered a packet with status %d", status)}
			}
		}
		if last := p.lastSeqno.Load(); last > 0 && ack.get("seqno").Int() == last {
			return nil
		}
	}
}

// sendHeartbeats keeps the pipeline open while the program has nothing to write.
func (p *pipeline) sendHeartbeats(ctx context.Context) {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = p.sendPacket(heartbeatSeqno, 0, nil, false) // the next data meets the same error
		case <-ctx.Done():
			return
		}
	}
}

// send adds at most packetBytes to the block.
func (p *pipeline) send(data []byte) error {
	p.seqno++
	err := p.sendPacket(p.seqno, p.sent, data, false)
	p.sent += int64(len(data))
	return err
}

// finish ends the block, and waits until every data node has synced it to its disk.
func (p *pipeline) finish() error {
	defer p.close()
	p.lastSeqno.Store(p.seqno + 1)
	if err := p.sendPacket(p.seqno+1, p.sent, nil, true); err != nil {
		return err
	}
	<-p.acked
	p.block.set("numBytes", protoreflect.ValueOfUint64(uint64(p.sent)))
	return p.ackErr
}

func (p *pipeline) close() {
	p.stop()
	p.goroutines.Wait()
}

func (p *pipeline) sendPacket(seqno, offset int64, data []byte, last bool) error {
	header, err := proto.Marshal(newMessage("PacketHeaderProto", messageFields{
		"offsetInBlock": protoreflect.ValueOfInt64(offset), "seqno": protoreflect.ValueOfInt64(seqno),
		"dataLen":           protoreflect.ValueOfInt32(int32(len(data))),
		"lastPacketInBlock": protoreflect.ValueOfBool(last), "syncBlock": protoreflect.ValueOfBool(last),
	}).Interface())
	if err != nil {
		return err
	}
	p.sending.Lock()
	defer p.sending.Unlock()
	if seqno == heartbeatSeqno && p.lastSeqno.Load() > 0 {
		return nil // Nothing may follow the last packet.
	}
	sums, table := (len(data)+checksumBytes-1)/checksumBytes, crc32.MakeTable(crc32.Castagnoli)
	packet := binary.BigEndian.AppendUint32(p.packet[:0], uint32(4+4*sums+len(data)))
	packet = append(binary.BigEndian.AppendUint16(packet, uint16(len(header))), header...)
	for chunk := range slices.Chunk(data, checksumBytes) {
		packet = binary.BigEndian.AppendUint32(packet, crc32.Checksum(chunk, table))
	}
	p.packet = append(packet, data...)
	if _, err := p.conn.Write(p.packet); err != nil {
		// The acknowledgements tell which data node broke the connection.
		<-p.acked
		return cmp.Or[error](p.ackErr, &dataNodeError{p.nodes[0], err})
	}
	return nil
}
