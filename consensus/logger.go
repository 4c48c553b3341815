package consensus

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// raftLogger logs Raft's messages at debug level, because Raft reports normal elections, and every call to a dead server, as
// warnings and errors. Only errors about snapshots become warnings, at most once a minute.
func raftLogger(logger *slog.Logger) hclog.Logger {
	adapter := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	adapter.RegisterSink(&logSink{logger: logger.With("library", "raft")})
	return adapter
}

type logSink struct {
	logger       *slog.Logger
	warnedMinute atomic.Int64
}

func (s *logSink) Accept(_ string, theirs hclog.Level, message string, args ...any) {
	if slices.Contains(args, any(raft.ErrNothingNewToSnapshot)) {
		return
	}
	level := slog.LevelDebug
	if minute := time.Now().Unix() / 60; theirs == hclog.Error && aboutOwnSnapshot(message) && s.warnedMinute.Swap(minute) != minute {
		level = slog.LevelWarn
	}
	if theirs == hclog.Trace || !s.logger.Enabled(context.Background(), level) {
		return
	}
	texts := make([]any, len(args))
	for i, arg := range args {
		texts[i] = fmt.Sprint(arg)
	}
	s.logger.Log(context.Background(), level, message, texts...)
}

func aboutOwnSnapshot(message string) bool {
	return strings.Contains(message, "take snapshot") || strings.Contains(message, "restore snapshot") ||
		strings.Contains(message, "open snapshot")
}
