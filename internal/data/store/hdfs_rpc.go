package store

import (
	"context"
	"net"
	"reflect"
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
