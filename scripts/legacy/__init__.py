"""Have published HELM releases write fixtures/legacy: python -m scripts.legacy"""
