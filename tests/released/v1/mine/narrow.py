import timm


@timm.models.register_model
def narrow_resnet(pretrained=False, **settings):
    block = timm.models.resnet.BasicBlock
    return timm.models.ResNet(block, (1, 1, 1, 1), channels=(4, 4, 4, 8), num_classes=0)
