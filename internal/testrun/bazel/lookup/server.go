// Package lookup is a remote cache for Bazel that can make a test wait before it starts.
//
// Bazel looks each action up in its remote cache before it takes resources or starts the action's
// clock. This server delays the answer "not found" for a test until its caller lets the test go, so
// the wait counts against no timeout. It stores nothing. With an upstream cache it forwards every
// call, and delays only the misses.
package lookup

import (
	"context"
	"net"

	remote "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"github.com/bazelbuild/remote-apis/build/bazel/semver"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// MetadataHeader carries the mnemonic and the target of the action that a call is about.
const MetadataHeader = "build.bazel.remote.execution.v2.requestmetadata-bin"

// TestMnemonic is that of a test's process, and also of the step that writes its XML report if it
// left none.
const TestMnemonic = "TestRunner"

// Hold returns when a test may start, or when ctx ends. digest identifies the action: it differs
// between shards, and is the same for each attempt of one. Calls are concurrent.
type Hold func(ctx context.Context, label, digest string)

// Server answers Bazel's calls until it is closed.
type Server struct {
	server   *grpc.Server
	hold     Hold
	upstream *grpc.ClientConn // Nil if there is none.
	settings Upstream
}

// Serve answers on the listener in the background. upstream may be the zero value.
func Serve(listener net.Listener, upstream Upstream, hold Hold) (_ *Server, err error) {
	s := &Server{hold: hold, settings: upstream}
	if upstream.Address != "" {
		if s.upstream, err = upstream.connect(); err != nil {
			return nil, err
		}
	}
	s.server = grpc.NewServer(grpc.UnknownServiceHandler(s.handle), grpc.MaxRecvMsgSize(largestMessage))
	// If serving fails, Bazel takes the errors for misses and runs the tests.
	go func() { _ = s.server.Serve(listener) }()
	return s, nil
}

// Close ends the calls that are under way, and closes the listener.
func (s *Server) Close() {
	s.server.Stop()
	if s.upstream != nil {
		_ = s.upstream.Close()
	}
}

func (s *Server) handle(_ any, stream grpc.ServerStream) error {
	switch method, _ := grpc.MethodFromServerStream(stream); {
	case method == remote.ActionCache_GetActionResult_FullMethodName:
		return s.getActionResult(stream)
	case s.upstream != nil:
		return s.forward(method, stream)
	case method == remote.Capabilities_GetCapabilities_FullMethodName:
		return stream.SendMsg(capabilities())
	default:
		return status.Error(codes.Unimplemented, "gpuci's gate stores nothing")
	}
}

func (s *Server) getActionResult(stream grpc.ServerStream) error {
	ctx, request := stream.Context(), new(remote.GetActionResultRequest)
	if err := stream.RecvMsg(request); err != nil {
		return err
	}
	if s.upstream != nil {
		call, cancel := s.outgoing(ctx)
		result, err := remote.NewActionCacheClient(s.upstream).GetActionResult(call, request)
		cancel()
		// Bazel ignores the stored result of a test that failed.
		if err == nil && (result.GetExitCode() == 0 || testOf(ctx) == "") {
			return stream.SendMsg(result)
		}
		// After an error Bazel runs a test all the same, so that has to wait like any other miss.
		if testOf(ctx) == "" {
			return err
		}
	}
	if label := testOf(ctx); label != "" {
		s.hold(ctx, label, request.GetActionDigest().GetHash())
	}
	return status.Error(codes.NotFound, "not in the cache")
}

// testOf returns the label of the test that a call is about, or "" for any other action.
func testOf(ctx context.Context) string {
	var about remote.RequestMetadata
	for _, value := range metadata.ValueFromIncomingContext(ctx, MetadataHeader) {
		if proto.Unmarshal([]byte(value), &about) == nil && about.GetActionMnemonic() == TestMnemonic {
			return about.GetTargetId()
		}
	}
	return ""
}

// capabilities accepts every digest function that Bazel can be told to use.
func capabilities() *remote.ServerCapabilities {
	return &remote.ServerCapabilities{
		LowApiVersion:  &semver.SemVer{Major: 2},
		HighApiVersion: &semver.SemVer{Major: 2, Minor: 11},
		CacheCapabilities: &remote.CacheCapabilities{
			DigestFunctions:               []remote.DigestFunction_Value{remote.DigestFunction_SHA256, remote.DigestFunction_SHA1, remote.DigestFunction_BLAKE3},
			ActionCacheUpdateCapabilities: &remote.ActionCacheUpdateCapabilities{},
			SymlinkAbsolutePathStrategy:   remote.SymlinkAbsolutePathStrategy_ALLOWED,
			SupportedCompressors:          []remote.Compressor_Value{remote.Compressor_ZSTD},
		},
	}
}
