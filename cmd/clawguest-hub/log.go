package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/grpclog"
	"k8s.io/klog/v2"
)

const logFormatFlag = "log-format"

// logsJSON reports whether all that a command prints must be JSON.
func logsJSON(command *cobra.Command) bool {
	flag := command.Flag(logFormatFlag)
	return flag != nil && flag.Value.String() == "json"
}

// startLog returns the hub's logger, and makes the libraries that have a log of their own use it too.
func startLog(command *cobra.Command) (*slog.Logger, error) {
	var handler slog.Handler
	switch format := command.Flag(logFormatFlag).Value.String(); format {
	case "text":
		handler = slog.NewTextHandler(os.Stderr, nil)
	case "json":
		handler = slog.NewJSONHandler(os.Stderr, nil)
	default:
		return nil, fmt.Errorf("--%s takes text or json, not %q", logFormatFlag, format)
	}
	log := slog.New(handler)
	slog.SetDefault(log)
	klog.SetSlogLogger(log)
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, slog.NewLogLogger(handler, slog.LevelError).Writer()))
	return log, nil
}
