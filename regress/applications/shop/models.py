"""The models of django_shop.py."""
from django.contrib.auth.models import User
from django.db import models


class Tenant(models.Model):
    name = models.TextField()


class Product(models.Model):
    tenant = models.ForeignKey(Tenant, models.CASCADE)
    owner = models.ForeignKey(User, models.SET_NULL, null=True)
    code = models.CharField(max_length=20)
    price = models.IntegerField(default=1)
    details = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "code"], name="one_code_per_tenant"),
                       models.CheckConstraint(check=models.Q(price__gt=0), name="price_is_positive")]
