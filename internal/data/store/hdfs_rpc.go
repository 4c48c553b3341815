package store

import (
	"context"
	"net"
	"reflect"
	"slices"
	"unsafe"

	"github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// The HDFS library's own writer cannot sync a block, leave a data node out or repeat a call, so hdfsWriter speaks
// the write protocol itself. It borrows three things that the library does not export, and this file is the only
// one to reach for them: the messages, the authenticated connection to the name node, and the handshake that
// protects a connection to a data node. The tests against a real HDFS pin all three.

// A message is one of HDFS's protocol buffers. Fields go by their names in Hadoop's .proto files.
type message struct{ protoreflect.Message }

type messageFields map[protoreflect.Name]protoreflect.Value

func newMessage(name protoreflect.FullName, fields messageFields) message {
	kind, err := protoregistry.GlobalTypes.FindMessageByName("hadoop.hdfs." + name)
	if err != nil {
		panic("the HDFS library has no message " + name)
	}
	m := message{kind.New()}
	for name, value := range fields {
		if value.IsValid() {
			m.set(name, value)
		}
	}
	return m
}

func (m message) describe(name protoreflect.Name) protoreflect.FieldDescriptor {
	return m.Descriptor().Fields().ByName(name)
}

func (m message) get(name protoreflect.Name) protoreflect.Value { return m.Get(m.describe(name)) }
func (m message) set(name protoreflect.Name, value protoreflect.Value) {
	m.Set(m.describe(name), value)
}
func (m message) child(name protoreflect.Name) message { return message{m.get(name).Message()} }
func (m message) value() protoreflect.Value            { return protoreflect.ValueOfMessage(m.Message) }

func (m message) children(name protoreflect.Name) []message {
	list := m.get(name).List()
	children := make([]message, list.Len())
	for i := range children {
		children[i] = message{list.Get(i).Message()}
	}
	return children
}

func (m message) add(name protoreflect.Name, children ...message) {
	for _, child := range children {
		m.Mutable(m.describe(name)).List().Append(child.value())
	}
}

// callNameNode runs one call of the name node's ClientProtocol.
func callNameNode(client *hdfs.Client, method string, request, response message) error {
	connection := field(reflect.ValueOf(client), "namenode")
	nameNode := reflect.NewAt(connection.Type().Elem(), connection.UnsafePointer()).Interface().(interface {
		Execute(method string, request, response proto.Message) error
	})
	return nameNode.Execute(method, request.Interface(), response.Interface())
}

type dialFunc func(ctx context.Context, network, addr string) (net.Conn, error)

// protectedDial adds to dial the authentication and encryption that the cluster asks for on a block's connections.
func protectedDial(client *hdfs.Client, dial dialFunc, block message) (dialFunc, error) {
	return wrapDatanodeDial(client, dial, reflect.ValueOf(block.child("blockToken").Interface()).UnsafePointer())
}

//go:linkname wrapDatanodeDial github.com/colinmarc/hdfs/v2.(*Client).wrapDatanodeDial
func wrapDatanodeDial(client *hdfs.Client, dial dialFunc, token unsafe.Pointer) (dialFunc, error)

// minLocatedBytes is the size below which looking up a file's hosts costs more than reading it over the network.
const minLocatedBytes = 1 << 20

// hosts returns the host name and address of each block's replicas. They are only a hint, so an error is ignored here, and the read
// will report it.
func (s *hdfsStore) hosts(ctx context.Context, file File) ([][]string, error) {
	if file.Size < minLocatedBytes {
		return nil, nil
	}
	hosts, _ := query(ctx, s, func(client *hdfs.Client) ([][]string, error) {
		f, err := client.Open(file.Path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		_, _ = f.ReadAt(make([]byte, 1), file.Size-1)
		return blockHosts(f), nil
	})
	return hosts, ctx.Err()
}

// blockHosts gets the blocks' locations, by reflection, from a reader that has read something. The library fetches them, but exports
// neither them nor the call. A test against a real HDFS checks that these fields still exist.
func blockHosts(f *hdfs.FileReader) [][]string {
	var hosts [][]string
	for _, block := range field(reflect.ValueOf(f), "blocks").Seq2() {
		var names []string
		for _, replica := range field(block, "Locs").Seq2() {
			for _, name := range []string{"HostName", "IpAddr"} {
				if host := field(field(replica, "Id"), name); !host.IsNil() && !slices.Contains(names, host.Elem().String()) {
					names = append(names, host.Elem().String())
				}
			}
		}
		hosts = append(hosts, names)
	}
	return hosts
}

func field(pointer reflect.Value, name string) reflect.Value { return pointer.Elem().FieldByName(name) }
