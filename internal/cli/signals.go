package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// A second signal within duplicateSignalWindow of the first is ignored, because tools such as timeout(1) send two.
const duplicateSignalWindow = time.Second

// signalled is the cause of a context that a signal ended.
type signalled struct{ os.Signal }

func (s signalled) Error() string { return "got the signal " + s.String() }

// trapSignals returns a context that ends at the first SIGINT, SIGTERM or SIGHUP, so that the command can clean up. A later signal ends the
// process at once. Writing to a closed pipe returns an error, and does not kill the process.
func trapSignals(parent context.Context) (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals, pipes := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(pipes, syscall.SIGPIPE) // Catch it: an ignored signal would stay ignored in users' commands.
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores it
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		var first time.Time
		for received := range signals {
			if first.IsZero() {
				first = time.Now()
				cancel(signalled{received})
			} else if time.Since(first) > duplicateSignalWindow {
				os.Exit(exit(errors.New("stopped by a second signal, without cleaning up")))
			}
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		signal.Stop(pipes)
		close(signals)
		cancel(nil)
	}
}

func endedBy(ctx context.Context, signal os.Signal) bool {
	return errors.Is(context.Cause(ctx), signalled{signal})
}
