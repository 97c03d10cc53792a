"""PyG's usual GAT script, with dense features as it is written and with sparse ones."""

import scipy.sparse as sp
import torch
from torch.nn.functional import cross_entropy, dropout, elu
from torch_geometric.nn import GATConv

import bgat_pyro as bp
from bgat_pyro.models.networks.usual_inputs import row_normalised


class UsualGAT(torch.nn.Module):
    """Eight heads of 8, dropout 0.6 and Adam at 0.005."""

    def __init__(self, graph: bp.Graph, sparse: bool) -> None:
        super().__init__()
        self.data = graph.to_pyg()
        features = sp.csr_array(row_normalised(graph.features, graph.num_nodes))
        self.x = torch.tensor(features.toarray())
        if sparse:
            self.x = self.x.to_sparse()
        self.first = GATConv(features.shape[1], 8, heads=8, dropout=0.6)
        self.second = GATConv(64, graph.num_classes, dropout=0.6)
        self.optimiser = torch.optim.Adam(self.parameters(), 0.005, weight_decay=5e-4)

    def epoch(self) -> None:
        x, data = self.x, self.data
        if x.is_sparse:
            values = dropout(x.values(), 0.6)
            x = torch.sparse_coo_tensor(
                x.indices(), values, x.shape, is_coalesced=True, check_invariants=False
            )
        else:
            x = dropout(x, 0.6)
        logits = self.second(dropout(elu(self.first(x, data.edge_index)), 0.6), data.edge_index)
        self.optimiser.zero_grad()
        cross_entropy(logits[data.train_mask], data.y[data.train_mask]).backward()
        self.optimiser.step()
