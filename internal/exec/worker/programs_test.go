package worker_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/exec/worker"
	"github.com/shuffled/shuffled/shuffle"
)

// The test binary is its own worker. An argument is the number of the scratch operation that is to fail.
func TestMain(m *testing.M) {
	if worker.IsWorker() {
		if len(os.Args) > 1 {
			n, _ := strconv.ParseInt(os.Args[1], 10, 64)
			worker.ServeOn(program, newFailingFS(n))
		}
		worker.Serve(program)
	}
	goleak.VerifyTestMain(m)
}

func program(c *task.Context) (*task.Step, error) {
	switch c.Step.Program.Builtin {
	case "count":
		return countStep(), nil
	case "sort":
		return &task.Step{Map: eachLine(collectLine), Reduce: writeRecords, Ranged: true}, nil
	case "sessions":
		return sessionsStep(), nil
	case "rows":
		return rowsStep(), nil
	case "obey":
		return &task.Step{MapOnly: obeyLines}, nil
	}
	return nil, errors.New("no such program")
}

func eachLine(do func([]byte, *shuffle.Collector) error) func(*task.Context, *task.Input, *shuffle.Collector) error {
	return func(c *task.Context, in *task.Input, out *shuffle.Collector) error {
		lines := c.Counter("test", "lines")
		for block := range in.Blocks {
			for block.Next() {
				in.At(block.Offset())
				lines.Add(1)
				if err := do(block.Bytes(), out); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func collectLine(line []byte, out *shuffle.Collector) error { return out.Collect(line, nil) }

func writeRecords(_ *task.Context, in *shuffle.Stream, out *task.Output) error {
	for in.Next() {
		fmt.Fprintf(out, "%s\n", in.Key())
		out.Count(1)
	}
	return nil
}

func countStep() *task.Step {
	return &task.Step{
		Map: eachLine(func(line []byte, out *shuffle.Collector) error {
			for word := range bytes.FieldsSeq(line) {
				if err := out.CollectUint64(word, 1); err != nil {
					return err
				}
			}
			return nil
		}),
		Combiner: shuffle.Combiner{FoldUint64: func(a, b uint64) uint64 { return a + b }},
		Reduce: func(_ *task.Context, in *shuffle.Stream, out *task.Output) error {
			for in.NextGroup() {
				var sum uint64
				for in.NextValue() {
					sum += binary.LittleEndian.Uint64(in.Value())
				}
				fmt.Fprintf(out, "%s\t%d\n", in.GroupKey(), sum)
				out.Count(1)
			}
			return nil
		},
	}
}

// sessionsStep groups lines of "user time" by the user, and writes each user's times in order.
func sessionsStep() *task.Step {
	user := func(key []byte) []byte { return key[:bytes.IndexByte(key, ' ')+1] }
	return &task.Step{
		Map: eachLine(collectLine), Group: user, Reducers: 3,
		PartName: func(index int) string { return fmt.Sprint("users-", index) },
		Reduce: func(_ *task.Context, in *shuffle.Stream, out *task.Output) error {
			for in.NextGroup() {
				fmt.Fprintf(out, "%s:", user(in.GroupKey()))
				for in.NextValue() {
					fmt.Fprintf(out, " %s", in.Key()[len(user(in.Key())):])
				}
				fmt.Fprintln(out)
				out.Count(1)
			}
			return nil
		},
	}
}

// rowsStep sorts 30,000 generated numbers.
func rowsStep() *task.Step {
	return &task.Step{
		Generate: func(*task.Context) ([]task.Rows, int64, error) {
			return []task.Rows{{Start: 0, End: 10_000}, {Start: 10_000, End: 30_000}}, 180_000, nil
		},
		Map: func(_ *task.Context, in *task.Input, out *shuffle.Collector) error {
			for row := in.Rows.Start; row < in.Rows.End; row++ {
				if err := out.Collect(fmt.Appendf(nil, "%05d", row*7%30_000), nil); err != nil {
					return err
				}
			}
			return nil
		},
		Reduce: writeRecords, Ranged: true,
	}
}

// obeyLines does what each line of its input says.
func obeyLines(c *task.Context, in *task.Input, out *task.Output) error {
	for block := range in.Blocks {
		for block.Next() {
			in.At(block.Offset())
			verb, argument, _ := strings.Cut(block.Text(), " ")
			if verb == "bad" {
				if err := in.Reject(block.Offset(), errors.New(argument)); err != nil {
					return err
				}
			} else if err := obey(c, out, verb, argument); err != nil {
				return err
			}
		}
	}
	return nil
}

var hoard [][]byte

func obey(c *task.Context, out *task.Output, verb, argument string) error {
	n, _ := strconv.Atoi(argument)
	switch verb {
	case "write":
		fmt.Fprintln(out, os.ExpandEnv(argument))
		out.Count(1)
	case "print":
		fmt.Print(argument)
	case "fail":
		return errors.New(argument)
	case "panic":
		panic(argument)
	case "crash":
		go func() { panic(argument) }()
		select {}
	case "exit":
		os.Exit(n)
	case "goexit":
		runtime.Goexit()
	case "hang":
		c.SetStatus("hanging")
		select {}
	case "hoard":
		hoard = append(hoard, make([]byte, n<<20))
		select {}
	case "count":
		for i := range n {
			c.Counter("test", strconv.Itoa(i)).Add(1)
		}
	case "sh":
		command := exec.Command("sh", "-c", argument)
		command.Dir, command.Env, command.Stdout, command.Stderr = c.Dir, c.Env, out, c.Log
		command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if err := command.Start(); err != nil {
			return err
		}
		defer c.Adopt(command.Process.Pid)()
		c.SetStatus("running")
		return command.Wait()
	}
	return nil
}
