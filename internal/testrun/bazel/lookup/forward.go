package lookup

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/emptypb"
)

// largestMessage leaves the limit to Bazel and its cache.
const largestMessage = math.MaxInt32

// Upstream is a project's own remote cache. Its credentials are the headers that Bazel sends.
type Upstream struct {
	Address string        // HOST:PORT, or unix:PATH.
	TLS     bool          // The system's authorities vouch for the server.
	Timeout time.Duration // For each call; 0 for none. Bazel's own has to outlast any test's wait.
}

func (u Upstream) connect() (*grpc.ClientConn, error) {
	transport := insecure.NewCredentials()
	if u.TLS {
		transport = credentials.NewTLS(nil)
	}
	// Bazel's gRPC client ignores HTTPS_PROXY, so the project's headers must not go there.
	return grpc.NewClient(u.Address, grpc.WithTransportCredentials(transport), grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(largestMessage)))
}

// outgoing returns the context of the upstream call that stands for an incoming one.
func (s *Server) outgoing(ctx context.Context) (context.Context, context.CancelFunc) {
	headers, _ := metadata.FromIncomingContext(ctx)
	headers.Delete("grpc-accept-encoding") // Bazel can unpack answers that this client cannot.
	ctx = metadata.NewOutgoingContext(ctx, headers)
	if s.settings.Timeout > 0 {
		return context.WithTimeout(ctx, s.settings.Timeout)
	}
	return context.WithCancel(ctx)
}

// forward relays a call of any method. An Empty message keeps the fields that it does not know, so it
// carries any other message unchanged.
func (s *Server) forward(method string, bazel grpc.ServerStream) error {
	ctx, cancel := s.outgoing(bazel.Context())
	defer cancel()
	cache, err := s.upstream.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	go func() {
		// Any other error ends the call, and the loop below then returns its status.
		if errors.Is(relay(bazel.RecvMsg, cache.SendMsg), io.EOF) {
			_ = cache.CloseSend()
		}
	}()
	err = relay(cache.RecvMsg, bazel.SendMsg)
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func relay(receive, send func(any) error) error {
	for {
		message := new(emptypb.Empty)
		if err := receive(message); err != nil {
			return err
		}
		if err := send(message); err != nil {
			return err
		}
	}
}
