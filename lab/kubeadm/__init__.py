"""Clusters that the real kubeadm builds on the lab's hosts, for `adopt` to take over."""
