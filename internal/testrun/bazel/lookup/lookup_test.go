package lookup

import (
	"context"
	"net"
	"slices"
	"testing"

	remote "github.com/bazelbuild/remote-apis/build/bazel/remote/execution/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

// start returns a connection to a server, and the labels and digests of the lookups that it has held.
func start(t *testing.T, upstream Upstream) (*grpc.ClientConn, chan string) {
	listener, held := listen(t), make(chan string, 10)
	server, err := Serve(listener, upstream, func(_ context.Context, label, digest string) { held <- label + " " + digest })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	conn, err := Upstream{Address: listener.Addr().String()}.connect()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn, held
}

func wantLookup(ctx context.Context, t *testing.T, conn *grpc.ClientConn, held chan string, mnemonic, digest string, want codes.Code, wantHeld bool) {
	t.Helper()
	about, _ := proto.Marshal(&remote.RequestMetadata{ActionMnemonic: mnemonic, TargetId: "//a:b"})
	ctx = metadata.AppendToOutgoingContext(ctx, MetadataHeader, string(about))
	_, err := remote.NewActionCacheClient(conn).GetActionResult(ctx, &remote.GetActionResultRequest{ActionDigest: &remote.Digest{Hash: digest}})
	if wasHeld := len(held) > 0 && <-held == "//a:b "+digest; status.Code(err) != want || wasHeld != wantHeld {
		t.Errorf("%s %s: %v, held %t; want %v, held %t", mnemonic, digest, err, wasHeld, want, wantHeld)
	}
}

func TestOnlyTestsAreHeld(t *testing.T) {
	conn, held := start(t, Upstream{})
	offered, err := remote.NewCapabilitiesClient(conn).GetCapabilities(t.Context(), &remote.GetCapabilitiesRequest{})
	if !slices.Contains(offered.GetCacheCapabilities().GetDigestFunctions(), remote.DigestFunction_SHA256) {
		t.Errorf("capabilities: %v, %v", offered, err)
	}
	wantLookup(t.Context(), t, conn, held, "CppCompile", "1", codes.NotFound, false)
	wantLookup(t.Context(), t, conn, held, TestMnemonic, "2", codes.NotFound, true)
}

// projectCache wants a key. It knows two actions, and streams a tree of two pages.
type projectCache struct {
	remote.UnimplementedActionCacheServer
	remote.UnimplementedContentAddressableStorageServer
}

func authorize(ctx context.Context) error {
	if !slices.Equal(metadata.ValueFromIncomingContext(ctx, "x-key"), []string{"sesame"}) {
		return status.Error(codes.Unauthenticated, "no key")
	}
	if slices.Contains(metadata.ValueFromIncomingContext(ctx, "grpc-accept-encoding"), "bazels-own") {
		return status.Error(codes.Internal, "the gate offered an encoding that it cannot read")
	}
	return nil
}

func (projectCache) GetActionResult(ctx context.Context, request *remote.GetActionResultRequest) (*remote.ActionResult, error) {
	if err := authorize(ctx); err != nil {
		return nil, err
	}
	if code, known := map[string]int32{"passed": 0, "failed": 1}[request.GetActionDigest().GetHash()]; known {
		return &remote.ActionResult{ExitCode: code}, nil
	}
	return nil, status.Error(codes.NotFound, "unknown")
}

func (projectCache) GetTree(request *remote.GetTreeRequest, stream grpc.ServerStreamingServer[remote.GetTreeResponse]) error {
	if err := authorize(stream.Context()); err != nil {
		return err
	}
	for _, page := range []string{"1", "2"} {
		_ = stream.Send(&remote.GetTreeResponse{NextPageToken: request.GetInstanceName() + page})
	}
	return status.Error(codes.DataLoss, "the end")
}

func TestAProjectsCacheKeepsWorking(t *testing.T) {
	listener, cache := listen(t), grpc.NewServer()
	remote.RegisterActionCacheServer(cache, projectCache{})
	remote.RegisterContentAddressableStorageServer(cache, projectCache{})
	go func() { _ = cache.Serve(listener) }()
	defer cache.Stop()
	conn, held := start(t, Upstream{Address: listener.Addr().String()})
	keyed := metadata.AppendToOutgoingContext(t.Context(), "x-key", "sesame", "grpc-accept-encoding", "bazels-own")

	wantLookup(keyed, t, conn, held, TestMnemonic, "passed", codes.OK, false)
	wantLookup(keyed, t, conn, held, TestMnemonic, "failed", codes.NotFound, true)
	wantLookup(keyed, t, conn, held, TestMnemonic, "new", codes.NotFound, true)
	wantLookup(keyed, t, conn, held, "CppCompile", "new", codes.NotFound, false)
	wantLookup(t.Context(), t, conn, held, "CppCompile", "passed", codes.Unauthenticated, false)

	tree, err := remote.NewContentAddressableStorageClient(conn).GetTree(keyed, &remote.GetTreeRequest{InstanceName: "main"})
	var pages []string
	for err == nil {
		var page *remote.GetTreeResponse
		if page, err = tree.Recv(); err == nil {
			pages = append(pages, page.GetNextPageToken())
		}
	}
	if !slices.Equal(pages, []string{"main1", "main2"}) || status.Code(err) != codes.DataLoss {
		t.Errorf("a stream came through as %q, %v", pages, err)
	}

	cache.Stop()
	wantLookup(keyed, t, conn, held, TestMnemonic, "passed", codes.NotFound, true)
}
