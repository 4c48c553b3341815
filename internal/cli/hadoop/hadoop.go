// Package hadoop is Hadoop's command line, and owns every rule in which Hadoop differs from shuffled. The client's half
// turns a Streaming command line into a job's description: read hadoop.go first, then streaming.go. The workers' half
// runs that job's tasks: read program.go. Both get the meaning of the job's properties from job.go.
//
// Main and the program may each be run by several goroutines at once, but --config sets a variable of the process.
package hadoop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shuffled/shuffled/internal/cli/fs"
	"github.com/shuffled/shuffled/internal/client/describe"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/tempdir"
)

// Env is what the command line needs from its caller: standard streams, a way to run jobs, and stores.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Run            describe.Runner
	// Stores is called only by a command that itself reads or writes a store, with the settings that it has for that.
	Stores func(spec.Settings) (*store.Client, error)
}

// session is one run of the command line.
type session struct {
	Env
	conf      conf
	client    *store.Client // nil until a store is used
	downloads *tempdir.Dir  // holds shipped files that came from a store; nil until there is one
}

// version is the release of Hadoop that this package imitates. Tools such as mrjob choose their options by it.
const version = "3.4.1"

const usage = `Usage: hadoop [--config DIR] COMMAND

  jar hadoop-streaming*.jar ...            run a Streaming job; also: mapred streaming ...
  jar hadoop-mapreduce-examples*.jar ...   run wordcount, teragen, terasort or teravalidate
  fs ...                                   list, read and write files
  version

The jars need not exist. Jobs run on the cluster in SHUFFLED_CLUSTER, or else on this machine.
`

// Main runs `hadoop` or `mapred`, whichever argv[0] is, and returns the exit status.
func Main(ctx context.Context, argv []string, env Env) int {
	s := &session{Env: env}
	args := argv[1:]
	for ; len(args) > 1 && (args[0] == "--config" || args[0] == "--loglevel"); args = args[2:] {
		if args[0] != "--config" {
			continue
		}
		// As in Hadoop's own script, so that the HDFS client and local workers read the same folder.
		dir, err := filepath.Abs(args[1])
		if err := cmp.Or(err, os.Setenv("HADOOP_CONF_DIR", dir)); err != nil {
			return s.refuse(err)
		}
	}
	if len(args) == 0 {
		fmt.Fprint(s.Stderr, usage)
		return exitFailed
	}
	switch args[0] {
	case "streaming":
		return s.streaming(ctx, args[1:])
	case "jar":
		return s.jar(ctx, args[1:])
	case "fs", "dfs":
		return s.fs(ctx, args[1:])
	case "version":
		fmt.Fprintf(s.Stdout, "Hadoop %s\nThis is shuffled, which takes Hadoop's command line.\n", version)
		return exitDone
	case "help", "-help", "--help", "-h":
		fmt.Fprint(s.Stdout, usage)
		return exitDone
	}
	fmt.Fprintf(s.Stderr, "ERROR: %q is not a command of %s that shuffled has.\n\n%s", args[0], argv[0], usage)
	return exitFailed
}

func (s *session) jar(ctx context.Context, args []string) int {
	if len(args) == 0 {
		fmt.Fprint(s.Stderr, usage)
		return exitFailed
	}
	name := filepath.Base(args[0])
	switch {
	case strings.Contains(name, "streaming"):
		return s.streaming(ctx, args[1:])
	case strings.HasPrefix(name, "hadoop") && strings.Contains(name, "examples"):
		return s.example(ctx, args[1:])
	}
	return s.refuse(errors.New("cannot run " + strings.Join(args[:min(2, len(args))], " ") + ": shuffled runs no Java. " +
		"Use hadoop-streaming.jar with commands, or write the job in Go"))
}

func (s *session) fs(ctx context.Context, args []string) int {
	o, args, err := cutGenericOptions(args)
	if err = cmp.Or(err, s.configure(o)); err != nil {
		return s.refuse(err)
	}
	stores, err := s.stores()
	if err != nil {
		return s.refuse(err)
	}
	trashMinutes, _ := strconv.ParseFloat(s.conf.word("fs.trash.interval"), 64)
	return fs.Run(ctx, args, fs.Env{
		Stdin: s.Stdin, Stdout: s.Stdout, Stderr: s.Stderr, Stores: stores, Locate: s.locate, Pattern: singleLevelGlob, Trash: trashMinutes > 0,
	})
}

func (s *session) stores() (_ *store.Client, err error) {
	if s.client != nil {
		return s.client, nil
	}
	var settings spec.Settings
	properties := map[string]string{}
	for name := range s.conf {
		value := s.conf.word(name)
		properties[name] = value
		if value != "" && (strings.HasPrefix(name, ownPrefix+"s3.") || slices.Contains(fileProperties, name)) {
			if err := settings.Set(strings.TrimPrefix(name, ownPrefix), value); err != nil {
				return nil, err
			}
		}
	}
	if s.client, err = s.Stores(settings); err == nil {
		s.client.UseS3Properties(properties)
	}
	return s.client, err
}

// configure reads the properties, and adds those that Hadoop's client sets.
func (s *session) configure(o options) (err error) {
	if s.conf, err = o.conf(store.HadoopConfDir()); err != nil {
		return err
	}
	s.conf["mapreduce.job.user.name"] = userName()
	s.conf["mapreduce.job.id"] = fmt.Sprintf("job_%d_0001", time.Now().UnixMilli())
	return nil
}

// pattern compiles a regular expression at its first use, so that it does not slow the start of every process.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

func userName() string {
	name := cmp.Or(os.Getenv("HADOOP_USER_NAME"), os.Getenv("USER"))
	if name == "" {
		if account, err := user.Current(); err == nil {
			return account.Username
		}
	}
	return name
}
