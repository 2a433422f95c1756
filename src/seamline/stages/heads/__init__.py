"""Voice heads as sensors: small networks on a frozen encoder."""
