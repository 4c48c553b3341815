package store

import (
	"context"
	"reflect"
	"slices"

	"github.com/colinmarc/hdfs/v2"
)

// minLocatedBytes is the size below which finding a file's hosts costs more than reading it from afar.
const minLocatedBytes = 1 << 20

// hosts gives each replica's host name and address. They are a hint, so a failure here is left for the read to report.
func (s *nameService) hosts(ctx context.Context, file File) ([][]string, error) {
	if file.Size < minLocatedBytes {
		return nil, nil
	}
	hosts, _ := ask(ctx, s, func(client *hdfs.Client) ([][]string, error) {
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

// blockHosts looks into a reader that has read something. The library fetches the blocks' locations for it, but
// exports neither them nor the call. A test against a real HDFS pins these fields.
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
