package nccl

import (
	"context"
	"errors"
)

// Courier takes the [ID] to processes that have no MPI. It returns the message of process 0.
type Courier func(ctx context.Context, message []byte) ([]byte, error)

type courierKey struct{}

// WithCourier returns a context in which to join. That keeps the courier out of package collective's public names.
func WithCourier(ctx context.Context, c Courier) context.Context {
	return context.WithValue(ctx, courierKey{}, c)
}

// ByCourier passes on process 0's message by the courier of ctx.
func ByCourier(ctx context.Context, message []byte) ([]byte, error) {
	if courier, given := ctx.Value(courierKey{}).(Courier); given {
		return courier(ctx, message)
	}
	return nil, errors.New("the processes have neither MPI nor a rendezvous")
}
